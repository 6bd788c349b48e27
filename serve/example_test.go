package serve_test

import (
	"context"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/harness/harness"
	"github.com/harness/harness/serve"
	"github.com/harness/harness/worker/embedded"
)

func ExampleNew() {
	a, err := harness.New(context.Background(), harness.Config{Instructions: "You answer questions on tea."}, harness.WithHost(embedded.Host))
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()

	handler, err := serve.New(a.Client, serve.Config{Token: os.Getenv("API_TOKEN"), Workspaces: "conversations"})
	if err == nil {
		err = (&http.Server{Addr: "127.0.0.1:8088", Handler: handler, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe()
	}
	log.Print(err)
}
