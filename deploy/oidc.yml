# Replaces the UI's one password by your team's sign-in. See docs/deployment.md.
#
#   docker compose -f docker-compose.yml -f deploy/oidc.yml up -d
services:
  gate:
    image: quay.io/oauth2-proxy/oauth2-proxy:v7.15.5
    entrypoint: !reset null
    volumes: !reset []
    healthcheck: !reset null # the image has no program to check with
    command:
      - --http-address=0.0.0.0:8080
      - --upstream=http://ui:8080
      - --upstream-timeout=120s
      - --provider=oidc
      - --oidc-issuer-url=${OIDC_ISSUER_URL:?the URL of your identity provider}
      - --redirect-url=${UI_URL:?the https URL of the UI}/oauth2/callback
      - --allowed-group=${OIDC_GROUP:?the group that may approve commands}
      - --email-domain=*
      - --code-challenge-method=S256
      - --cookie-samesite=lax
      - --pass-basic-auth=false
    environment:
      OAUTH2_PROXY_CLIENT_ID: ${OIDC_CLIENT_ID:?from your identity provider}
      OAUTH2_PROXY_CLIENT_SECRET: ${OIDC_CLIENT_SECRET:?from your identity provider}
      OAUTH2_PROXY_COOKIE_SECRET: ${OIDC_COOKIE_SECRET:?make one with openssl rand -hex 16}
  ui:
    environment:
      TEMPORAL_CSRF_COOKIE_INSECURE: "false"
      TEMPORAL_CORS_ORIGINS: ${UI_URL}
