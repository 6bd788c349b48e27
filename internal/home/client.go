package home

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"

	"github.com/harness/harness/internal/logs"
)

// ServerName is the name on the host's certificate.
const ServerName = "localhost"

// TLS returns the configuration with which a client reaches the host.
func (d Dir) TLS() (*tls.Config, error) {
	cert, err := tls.LoadX509KeyPair(d.CertPath(), d.KeyPath())
	if err != nil {
		return nil, fmt.Errorf("cannot load the host's certificate: %w", err)
	}
	ca, err := os.ReadFile(d.CAPath())
	if err != nil {
		return nil, fmt.Errorf("cannot load the host's certificate: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &tls.Config{
		Certificates: []tls.Certificate{cert},
		RootCAs:      roots,
		ServerName:   ServerName,
		MinVersion:   tls.VersionTLS13,
	}, nil
}

// ClientOptions returns the options of a client for the running host, or
// ErrNoHost. The client follows the host through restarts, new ports and new
// certificates. It logs nothing until the caller sets Logger.
func (d Dir) ClientOptions() (client.Options, error) {
	h, err := d.Host()
	if err != nil {
		return client.Options{}, err
	}
	return d.ClientOptionsAt(h.Address, grpc.WithContextDialer(d.dial))
}

// ClientOptionsAt is ClientOptions for a fixed address.
func (d Dir) ClientOptionsAt(address string, extra ...grpc.DialOption) (client.Options, error) {
	config, err := d.TLS()
	if err != nil {
		return client.Options{}, err
	}
	dial := []grpc.DialOption{
		grpc.WithTransportCredentials(currentTLS{credentials.NewTLS(config), d}),
		grpc.WithChainUnaryInterceptor(pollWhenReady),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, MaxDelay: 250 * time.Millisecond},
			MinConnectTimeout: 20 * time.Second,
		}),
	}
	return client.Options{
		HostPort:  address,
		Namespace: Namespace,
		Logger:    logs.Temporal(zap.NewNop()),
		ConnectionOptions: client.ConnectionOptions{
			TLS:             config,
			GrpcCompression: &client.GrpcCompressionNone{}, // On loopback it only costs time.
			DialOptions:     append(dial, extra...),
		},
	}, nil
}

// dial connects to wherever the host is now.
func (d Dir) dial(ctx context.Context, _ string) (net.Conn, error) {
	h, err := d.Host()
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "tcp", h.Address)
}

// pollWhenReady makes a worker's polls wait for an absent host. Were they to
// fail, the SDK would back off for up to 10 s and miss the host's return.
func pollWhenReady(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if strings.Contains(method, "/Poll") && strings.HasSuffix(method, "TaskQueue") {
		opts = append(opts, grpc.WaitForReady(true))
	}
	return invoke(ctx, method, req, reply, cc, opts...)
}

// currentTLS reads the certificates for each handshake, as they may be renewed.
type currentTLS struct {
	credentials.TransportCredentials
	dir Dir
}

func (c currentTLS) Clone() credentials.TransportCredentials { return c }

func (c currentTLS) ClientHandshake(ctx context.Context, _ string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config, err := c.dir.TLS()
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, ServerName, conn)
}

// Exports returns the lines that point the temporal CLI at h, for a POSIX
// shell to evaluate.
func (d Dir) Exports(h Host) string {
	var b strings.Builder
	for _, v := range [][2]string{
		{"TEMPORAL_ADDRESS", h.Address},
		{"TEMPORAL_NAMESPACE", Namespace},
		{"TEMPORAL_TLS_CLIENT_CERT_PATH", d.CertPath()},
		{"TEMPORAL_TLS_CLIENT_KEY_PATH", d.KeyPath()},
		{"TEMPORAL_TLS_SERVER_CA_CERT_PATH", d.CAPath()},
	} {
		fmt.Fprintf(&b, "export %s='%s'\n", v[0], strings.ReplaceAll(v[1], "'", `'\''`))
	}
	return b.String()
}
