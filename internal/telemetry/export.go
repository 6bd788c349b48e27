package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// collector is where one signal goes. The exporters read the rest, such as
// headers and certificates, from the process's environment.
type collector struct {
	url  string
	grpc bool
}

// collectorFor returns the collector of "traces" or "metrics": the zero value
// if the variables ask for none.
func collectorFor(getenv func(string) string, signal string) (collector, error) {
	const otlp = "OTEL_EXPORTER_OTLP_"
	name := strings.ToUpper(signal)
	own, shared := getenv(otlp+name+"_ENDPOINT"), getenv(otlp+"ENDPOINT")
	switch exporter := strings.ToLower(getenv("OTEL_" + name + "_EXPORTER")); {
	case strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter+own+shared == "":
		return collector{}, nil
	case exporter != "" && exporter != "otlp":
		return collector{}, fmt.Errorf("OTEL_%s_EXPORTER is %q; set it to otlp or none", name, exporter)
	}

	var c collector
	switch protocol := strings.ToLower(cmp.Or(getenv(otlp+name+"_PROTOCOL"), getenv(otlp+"PROTOCOL"))); protocol {
	case "grpc":
		c = collector{url: cmp.Or(own, shared, "http://localhost:4317"), grpc: true}
	case "http/protobuf", "":
		c.url = cmp.Or(own, strings.TrimSuffix(cmp.Or(shared, "http://localhost:4318"), "/")+"/v1/"+signal)
	default:
		return collector{}, fmt.Errorf("the OTLP protocol is %q; set it to http/protobuf or grpc", protocol)
	}
	if u, err := url.Parse(c.url); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return collector{}, fmt.Errorf("the OTLP endpoint is no URL; write %sENDPOINT like http://localhost:4318", otlp)
	}
	return c, nil
}

// start returns the provider that the variables ask for, or nil.
func start[P any](ctx context.Context, getenv func(string) string, signal string,
	newProvider func(context.Context, collector) (*P, error),
) (provider *P) {
	to, err := collectorFor(getenv, signal)
	if to.url != "" {
		provider, err = newProvider(ctx, to)
	}
	if err != nil {
		report(fmt.Errorf("no %s are exported: %w", signal, err))
	}
	return provider
}

func newTracerProvider(ctx context.Context, to collector) (_ *sdktrace.TracerProvider, err error) {
	var exporter sdktrace.SpanExporter
	if to.grpc {
		exporter, err = otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(to.url))
	} else {
		exporter, err = otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(to.url))
	}
	if err != nil {
		return nil, err
	}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service(ctx)), sdktrace.WithIDGenerator(IDs{})), nil
}

func newMeterProvider(ctx context.Context, to collector) (_ *sdkmetric.MeterProvider, err error) {
	var exporter sdkmetric.Exporter
	if to.grpc {
		exporter, err = otlpmetricgrpc.New(ctx, otlpmetricgrpc.WithEndpointURL(to.url))
	} else {
		exporter, err = otlpmetrichttp.New(ctx, otlpmetrichttp.WithEndpointURL(to.url))
	}
	if err != nil {
		return nil, err
	}
	return sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)), sdkmetric.WithResource(service(ctx))), nil
}

// service describes this process. The instance keeps the running totals of two
// workers apart.
func service(ctx context.Context) *resource.Resource {
	machine, _ := os.Hostname() // the process id alone will do
	described, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithAttributes(
		attribute.String("service.name", filepath.Base(os.Args[0])),
		attribute.String("service.instance.id", fmt.Sprintf("%d@%s", os.Getpid(), machine)),
	), resource.WithFromEnv())
	report(err) // what could be read is still there
	return described
}
