#!/bin/sh
# Waits for Temporal, then makes the namespace and the search attribute by which
# the UI lists the sessions that wait for a person. It is safe to repeat.
set -eu
namespace=${TEMPORAL_NAMESPACE:-default}

retry() {
	for _ in $(seq 120); do
		"$@" && return
		sleep 1
	done
	return 1
}

create() {
	temporal operator namespace describe --namespace "$namespace" >/dev/null 2>&1 ||
		temporal operator namespace create --namespace "$namespace" --retention 168h
}
retry create
retry temporal operator search-attribute create --namespace "$namespace" --name HarnessState --type Keyword
# Workers ask once whether it exists, so it must be in use before they start.
retry temporal workflow count --namespace "$namespace" --query "HarnessState = 'waiting'"
