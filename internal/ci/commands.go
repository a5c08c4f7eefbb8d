package ci

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"rcache/internal/text/redact"
)

// A CommandLine returns the words of the ci command with a name, with the user's flags but for those that are withheld.
type CommandLine func(name string, withheld ...string) []string

// Commands returns the commands of a run's jobs. Each gets only the key that it needs.
func (o Options) Commands(line CommandLine) (Commands, error) {
	withRun := func(name string, withheld ...string) []string {
		words := line(name, withheld...)
		if o.Staging != "" && !o.NoPush {
			words = append(words, "--staging-key", o.StagingKey)
		}
		return append(words, "--run-dir", o.RunDir)
	}
	signing := []string{"key", "unsigned"}
	var c Commands
	switch {
	case o.NoPush:
		pushing := []string{"key", "unsigned", "staging"}
		c.Plan = withRun("generate", pushing...)
		c.Job = withRun("job", pushing...)
		c.Finish = withRun("finish", pushing...)
	case o.Staging != "":
		c.Plan = withRun("generate", signing...)
		c.Job = withRun("job", signing...)
		c.Finish = withRun("finish")
		c.Promotes = true
		c.BuilderKey = variableOf(o.StagingKey)
		c.ReleaseKey = variableOf(o.Key)
	default:
		c.Plan = withRun("generate")
		c.Job = withRun("job")
		c.Finish = withRun("finish", signing...)
		c.BuilderKey = variableOf(o.Key)
	}
	for _, word := range slices.Concat(c.Plan, c.Job, c.Finish) {
		if err := refuseSecret(word); err != nil {
			return Commands{}, err
		}
	}
	return c, nil
}

// variableOf returns the variable that holds a key, or "" if the key is elsewhere.
func variableOf(key string) string {
	if name, ok := strings.CutPrefix(key, "env://"); ok {
		return name
	}
	return ""
}

// refuseSecret keeps keys and passwords out of scripts, which others can read.
func refuseSecret(word string) error {
	if strings.Contains(word, "PRIVATE KEY") {
		return errors.New("a key's text was given in place of its location; use a file or env://VARIABLE")
	}
	hasToken := string(redact.Code([]byte(word))) != word
	if u, err := url.Parse(word); err == nil && (u.User != nil || hasToken) {
		return fmt.Errorf("the URL of %s holds credentials, which the jobs' scripts would show; "+
			"give them in the environment or in .netrc", u.Host)
	}
	return nil
}
