#!/bin/sh
# Makes the stack's passwords and certificates, once. Each service gets a folder
# with only what it needs.
#
#   secrets.sh FOLDER
set -eu
cd "$1"
[ ! -e postgres/complete ] || exit 0
umask 077
mkdir -p postgres temporal worker ui gate
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The authority's key is thrown away, so nothing else can ever be signed with it.
key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650'
# shellcheck disable=SC2086
openssl req -x509 $key -subj '/CN=harness authority' -keyout "$scratch/ca.key" -out "$scratch/ca.pem" 2>/dev/null

certificate() { # NAME USAGE
	# shellcheck disable=SC2086
	openssl req -x509 $key -subj "/CN=$1" -CA "$scratch/ca.pem" -CAkey "$scratch/ca.key" \
		-addext 'basicConstraints=critical,CA:FALSE' -addext "extendedKeyUsage=$2" \
		-addext "subjectAltName=DNS:$1,DNS:localhost,IP:127.0.0.1" \
		-keyout "$1/key.pem" -out "$1/cert.pem" 2>/dev/null
	cp "$scratch/ca.pem" "$1/ca.pem"
}
certificate temporal serverAuth,clientAuth
certificate worker clientAuth
certificate ui clientAuth

openssl rand -hex 24 >postgres/password
openssl rand -hex 24 | tee postgres/temporal-password >temporal/password
openssl rand -hex 24 >postgres/harness-password
echo "*:*:harness:agents:$(cat postgres/harness-password)" >worker/pgpass
openssl rand -hex 24 >gate/password
echo "admin:{PLAIN}$(cat gate/password)" >gate/users

# PostgreSQL reads its own as another user. No other service mounts that folder.
chmod 755 postgres
chmod 644 postgres/*password
touch postgres/complete
