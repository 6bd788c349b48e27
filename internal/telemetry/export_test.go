package telemetry

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// env reads "A=1 B=2" as OTEL_A and OTEL_B, where ~ stands for EXPORTER_OTLP_.
func env(pairs string) func(string) string {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(strings.ReplaceAll(pairs, "~", "EXPORTER_OTLP_")) {
		name, value, _ := strings.Cut(pair, "=")
		values["OTEL_"+name] = value
	}
	return func(name string) string { return values[name] }
}

func TestVariablesChooseTheCollector(t *testing.T) {
	for pairs, want := range map[string]collector{
		"":                                     {},
		"SERVICE_NAME=x ~PROTOCOL=grpc":        {},
		"~METRICS_ENDPOINT=http://a":           {},
		"~ENDPOINT=http://a SDK_DISABLED=TRUE": {},
		"~ENDPOINT=http://a TRACES_EXPORTER=none": {},

		"TRACES_EXPORTER=otlp":                             {url: "http://localhost:4318/v1/traces"},
		"TRACES_EXPORTER=OTLP ~PROTOCOL=grpc":              {url: "http://localhost:4317", grpc: true},
		"~ENDPOINT=https://a/otlp/":                        {url: "https://a/otlp/v1/traces"},
		"~ENDPOINT=http://a ~TRACES_ENDPOINT=http://b/own": {url: "http://b/own"},

		"~ENDPOINT=http://a ~PROTOCOL=http/protobuf ~TRACES_PROTOCOL=grpc": {url: "http://a", grpc: true},
	} {
		got, err := collectorFor(env(pairs), "traces")
		assert.NoError(t, err, pairs)
		assert.Equal(t, want, got, pairs)
	}
}

func TestAMistakeInTheVariablesNamesItsRemedy(t *testing.T) {
	for pairs, want := range map[string]string{
		"TRACES_EXPORTER=zipkin":                 "otlp or none",
		"~ENDPOINT=http://a ~PROTOCOL=http/json": "http/protobuf or grpc",
		"~ENDPOINT=localhost:4318":               "like http://localhost:4318",
	} {
		_, err := collectorFor(env(pairs), "traces")
		assert.ErrorContains(t, err, want)
		assert.Nil(t, Start(env(pairs), nil), pairs)
	}
}

func TestItIsOffWithoutVariablesOrProviders(t *testing.T) {
	assert.Nil(t, Start(env(""), nil))
}
