#!/bin/sh
# Creates Temporal's tables, or brings them up to date. It is safe to repeat.
set -eu
SQL_PASSWORD=$(cat "${SECRETS:-/secrets}/password")
export SQL_PASSWORD

migrate() { # DATABASE SCHEMA
	tool="temporal-sql-tool --plugin postgres12 --ep ${POSTGRES_SEEDS:-postgres} -p ${DB_PORT:-5432} -u temporal --db $1"
	$tool setup-schema -v 0.0
	$tool update-schema --schema-name "postgresql/v12/$2"
}
migrate temporal temporal
migrate temporal_visibility visibility
