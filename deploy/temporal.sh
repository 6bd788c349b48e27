#!/bin/sh
# Runs a command with the variables that Temporal's server is configured by:
# PostgreSQL, our tuned settings, and mutual TLS on every port.
#
#   temporal.sh SETTINGS COMMAND...
set -eu
secrets=${SECRETS:-/secrets}
DYNAMIC_CONFIG_FILE_PATH=$(mktemp)
{
	cat "$1"
	# The membership ports are on the network that the agent's commands run in.
	echo 'system.enableRingpopTLS: [{value: true}]'
	# With more partitions, a task and a poller often wait on different ones.
	echo 'matching.numTaskqueueReadPartitions: [{value: 1}]'
	echo 'matching.numTaskqueueWritePartitions: [{value: 1}]'
} >"$DYNAMIC_CONFIG_FILE_PATH"
shift

POSTGRES_PWD=$(cat "$secrets/password")
export DYNAMIC_CONFIG_FILE_PATH POSTGRES_PWD
export DB=postgres12 POSTGRES_USER=temporal POSTGRES_SEEDS="${POSTGRES_SEEDS:-postgres}" LOG_LEVEL=warn
export TEMPORAL_TLS_REQUIRE_CLIENT_AUTH=true TEMPORAL_ALLOW_NO_AUTH=true
export TEMPORAL_TLS_SERVER_CA_CERT="$secrets/ca.pem"
export TEMPORAL_TLS_CLIENT1_CA_CERT="$secrets/ca.pem" TEMPORAL_TLS_CLIENT2_CA_CERT="$secrets/ca.pem"
export TEMPORAL_TLS_SERVER_CERT="$secrets/cert.pem" TEMPORAL_TLS_SERVER_KEY="$secrets/key.pem"
export TEMPORAL_TLS_FRONTEND_CERT="$secrets/cert.pem" TEMPORAL_TLS_FRONTEND_KEY="$secrets/key.pem"
export TEMPORAL_TLS_INTERNODE_SERVER_NAME=temporal TEMPORAL_TLS_FRONTEND_SERVER_NAME=temporal
exec "$@"
