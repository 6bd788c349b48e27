// Package cluster runs the servers of docker-compose.yml as plain processes on
// Linux, for tests: PostgreSQL and Temporal's own server with mutual TLS, set up
// by the scripts in deploy/. Tests that need it skip unless HARNESS_TEST_CLUSTER
// names the folder of Temporal's programs; .ci/cluster builds them and sets it.
package cluster
