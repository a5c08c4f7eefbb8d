//go:build race

package testenv

// The program under test has the race detector too, which needs cgo.
func init() { buildFolder, buildEnv = "race", []string{"CGO_ENABLED=1", "GOFLAGS=-race"} }
