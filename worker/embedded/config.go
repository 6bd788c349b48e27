package embedded

import (
	_ "embed" // For the dynamic configuration.
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/logs"
)

const clusterName = "active"

var (
	//go:embed dynamicconfig.yaml
	sharedSettings []byte
	//go:embed single.yaml
	singleSettings []byte
)

// dynamicConfig treats an unknown key or a value of the wrong type as an error:
// the server would only warn, and run untuned.
func dynamicConfig() (dynamicconfig.StaticClient, error) {
	loader := dynamicconfig.LoadYamlFile(sharedSettings)
	loader.LoadFile(singleSettings)
	settings := dynamicconfig.StaticClient{}
	for key, values := range loader.Map {
		settings[key] = values
	}
	return settings, errors.Join(append(loader.Errors, loader.Warnings...)...)
}

// newTemporal builds the four services and opens their ports. With static hosts
// and no HTTP, metrics or pprof port, those four are all that it listens on.
func newTemporal(dir home.Dir, ports endpoints, logger *zap.Logger) (server temporal.Server, err error) {
	settings, err := dynamicConfig()
	if err != nil {
		return nil, err
	}
	cfg := &config.Config{
		Global: config.Global{
			Membership: config.Membership{MaxJoinDuration: 30 * time.Second, BroadcastAddress: loopback},
			TLS:        mutualTLS(dir),
		},
		Persistence: config.Persistence{
			DefaultStore:     executionsDB,
			VisibilityStore:  visibilityDB,
			NumHistoryShards: 1,
			DataStores: map[string]config.DataStore{
				executionsDB: {SQL: sqlConfig(dir, executionsDB)},
				visibilityDB: {SQL: sqlConfig(dir, visibilityDB)},
			},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: address(ports.Frontend)},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: address(ports.Frontend)},
		Services:            map[string]config.Service{},
	}
	hosts := map[primitives.ServiceName]static.Hosts{}
	for name, port := range map[primitives.ServiceName]int{
		primitives.FrontendService: ports.Frontend,
		primitives.HistoryService:  ports.History,
		primitives.MatchingService: ports.Matching,
		primitives.WorkerService:   ports.Worker,
	} {
		cfg.Services[string(name)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: loopback}}
		hosts[name] = static.SingleLocalHost(address(port))
	}

	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	defer hideTraceExporter()()
	return temporal.NewServer(
		temporal.WithConfig(cfg),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(settings),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithLogger(serverLogger(logger)),
	)
}

var hiding sync.Mutex

// hideTraceExporter unsets a variable that is meant for the program, while the
// server is built. The server would send a span for each of its own calls, and
// refuse to start on any protocol but gRPC; it has no option against that.
func hideTraceExporter() (restore func()) {
	const name = "OTEL_TRACES_EXPORTER"
	hiding.Lock()
	value, set := os.LookupEnv(name)
	_ = os.Unsetenv(name) // neither call fails for this name
	return func() {
		if set {
			_ = os.Setenv(name, value)
		}
		hiding.Unlock()
	}
}

// serverLogger turns Fatal, with which the server reports a port that it cannot
// open, into a panic: an exit would end the caller's program without a word.
func serverLogger(logger *zap.Logger) log.Logger {
	// The server skips Fatal altogether if no core would write it.
	fatal := zapcore.NewCore(zapcore.NewJSONEncoder(zapcore.EncoderConfig{}), zapcore.AddSync(io.Discard), zap.FatalLevel)
	return log.NewZapLogger(logs.AtLeast(logger.Named("temporal"), zap.WarnLevel).WithOptions(
		zap.WrapCore(func(core zapcore.Core) zapcore.Core { return zapcore.NewTee(core, fatal) }),
		zap.WithFatalHook(zapcore.WriteThenPanic),
	))
}

func mutualTLS(dir home.Dir) config.RootTLS {
	authority := []string{dir.CAPath()}
	group := config.GroupTLS{
		Client: config.ClientTLS{ServerName: home.ServerName, RootCAFiles: authority},
		Server: config.ServerTLS{
			CertFile:          dir.CertPath(),
			KeyFile:           dir.KeyPath(),
			ClientCAFiles:     authority,
			RequireClientAuth: true,
		},
	}
	return config.RootTLS{
		Internode:    group,
		Frontend:     group,
		SystemWorker: config.WorkerTLS{CertFile: dir.CertPath(), KeyFile: dir.KeyPath(), Client: group.Client},
	}
}
