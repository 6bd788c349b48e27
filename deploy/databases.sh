#!/bin/sh
# Gives Temporal and the harness a role each, and databases that only that role
# can reach. PostgreSQL's image runs this when it first starts.
set -eu
secrets=${SECRETS:-/secrets}
psql -v ON_ERROR_STOP=1 --quiet --username "$POSTGRES_USER" --dbname postgres <<EOF
CREATE ROLE temporal LOGIN PASSWORD '$(cat "$secrets/temporal-password")';
CREATE ROLE agents LOGIN PASSWORD '$(cat "$secrets/harness-password")';
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
CREATE DATABASE harness OWNER agents;
REVOKE CONNECT ON DATABASE temporal, temporal_visibility, harness FROM PUBLIC;
EOF
