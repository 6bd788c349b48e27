package embedded

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/temporalio/ui-server/v2/server/api"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"
	"go.temporal.io/api/workflowservice/v1"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/harness/harness/internal/home"
)

// tokenName names both the query parameter and the cookie.
const tokenName = "token"

// serveUI serves the Temporal UI behind the token. ui-server's own Server has
// no place for such a check, so its routes are mounted here.
func serveUI(conn *grpc.ClientConn, at endpoints, logger *zap.Logger) (*http.Server, error) {
	settings, err := config.NewConfigProviderWithRefresh(&config.Config{DefaultNamespace: home.Namespace, DisableNewsFetch: true})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	if assets, err = fs.Sub(assets, "local"); err != nil {
		return nil, err
	}
	index, err := indexPage(assets, at.Prefix)
	if err != nil {
		return nil, err
	}

	errorLog := zap.NewStdLog(logger.Named("ui"))
	e := echo.New()
	e.Logger.SetOutput(errorLog.Writer())
	if err := route.SetUIRoutes(e, "", assets, settings); err != nil {
		return nil, err
	}
	route.SetRenderRoute(e, "/")
	// route.SetAPIRoutes would dial a connection that prints and is never closed.
	v1 := e.Group("/api/v1")
	v1.GET("/settings", api.GetSettings(settings))
	v1.GET("/releases", api.GetLatestReleases(settings, api.NewReleaseChecker()))
	v1.GET("/ui-extensions", api.GetUIExtensions(settings, api.TemporalAccessCheck(conn, nil)))
	v1.GET(api.WorkflowRawHistoryUrl, api.WorkflowRawHistoryHandler(workflowservice.NewWorkflowServiceClient(conn)))
	v1.Any("/*", api.TemporalAPIHandler(settings, nil, conn))
	e.GET("/*", func(c echo.Context) error {
		c.Response().Header().Set("Content-Security-Policy", "frame-src 'self'")
		return c.HTML(http.StatusOK, index)
	})

	listener, err := net.Listen("tcp", address(at.UI))
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:           requireToken(at, http.NewCrossOriginProtection().Handler(http.StripPrefix(at.Prefix, e))),
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          errorLog,
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the UI stopped", zap.Error(err))
		}
	}()
	return server, nil
}

var (
	inlineScript = regexp.MustCompile(`(?s)<script>(.*?)</script>`)
	scriptHash   = regexp.MustCompile(`'sha256-[^']+'`)
)

// indexPage moves the UI's start page under prefix. ui-server can do so too,
// but drops the content security policy, and this UI shows what models wrote.
func indexPage(assets fs.FS, prefix string) (string, error) {
	data, err := fs.ReadFile(assets, "index.html")
	if err != nil {
		return "", err
	}
	page := strings.NewReplacer(`base: ""`, `base: "`+prefix+`"`, `"/_app/`, `"`+prefix+`/_app/`).Replace(string(data))
	script := inlineScript.FindStringSubmatch(page)
	if script == nil {
		return "", errors.New("the UI's start page has no script")
	}
	sum := sha256.Sum256([]byte(script[1]))
	return scriptHash.ReplaceAllLiteralString(page, "'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"'"), nil
}

// requireToken trades the token in a URL for a cookie, and refuses requests
// with neither. Browsers send cookies to every port of a host, so the cookie is
// bound to the secret prefix, which no other server knows.
func requireToken(at endpoints, next http.Handler) http.Handler {
	valid := func(token string) bool { return subtle.ConstantTimeCompare([]byte(token), []byte(at.Token)) == 1 }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("X-Frame-Options", "SAMEORIGIN")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		inside := strings.HasPrefix(r.URL.Path, at.Prefix+"/")
		query := r.URL.Query()
		cookie, err := r.Cookie(tokenName)
		switch {
		case inside && r.Method == http.MethodGet && valid(query.Get(tokenName)):
			http.SetCookie(w, &http.Cookie{
				Name: tokenName, Value: at.Token, Path: at.Prefix, HttpOnly: true, SameSite: http.SameSiteLaxMode,
			})
			query.Del(tokenName)
			target := *r.URL
			target.RawQuery = query.Encode()
			http.Redirect(w, r, target.RequestURI(), http.StatusSeeOther)
		case inside && err == nil && valid(cookie.Value):
			next.ServeHTTP(w, r)
		default:
			http.Error(w, "This page needs its token. Open the link that `starter ui` prints.", http.StatusUnauthorized)
		}
	})
}
