package runenv

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os/exec"
	"strings"
)

// sourceScript takes the file as $0 and its arguments as the rest, so neither is read as shell text.
const sourceScript = `. "$0" "$@" >&2 && command -p env -0`

// source replaces env with what bash has after reading the file.
func source(ctx context.Context, env Env, file string, args []string) error {
	bash, err := exec.LookPath("bash")
	if err != nil {
		bash = "/bin/bash" // PATH may be empty
	}
	cmd := exec.CommandContext(ctx, bash, append([]string{"-c", sourceScript, file}, args...)...)
	cmd.Env = env.List()
	var messages bytes.Buffer
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("source %s: %w: %s", file, err, bytes.TrimSpace(messages.Bytes()))
	}
	after := Parse(strings.Split(string(out), "\x00"))
	// The shell sets these for itself.
	for _, name := range []string{"_", "PWD", "OLDPWD", "SHLVL"} {
		delete(after, name)
		if value, ok := env[name]; ok {
			after[name] = value
		}
	}
	clear(env)
	maps.Copy(env, after)
	return nil
}
