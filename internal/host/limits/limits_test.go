package limits

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheTightestControlGroupCounts(t *testing.T) {
	top := t.TempDir()
	for name, text := range map[string]string{
		"user.slice/pids.max":                    "100",
		"user.slice/pids.current":                "70",
		"user.slice/memory.max":                  "2048",
		"user.slice/session/pids.max":            "50",
		"user.slice/session/pids.current":        "5",
		"user.slice/session/memory.max":          "max",
		"pids/pids.max":                          "max",
		"memory/memory.limit_in_bytes":           "9223372036854771712",
		"memory/slurm/job/memory.limit_in_bytes": "4096",
	} {
		file := filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		membership    string
		tasks, memory int64
	}{
		{"0::/user.slice/session", 30, 2048},
		{"4:pids:/\n3:memory:/slurm/job/step\n0::/user.slice", unlimited, 4096},
		{"3:memory:/elsewhere", unlimited, unlimited},
		{"", unlimited, unlimited},
	} {
		groups := controlGroups{top, c.membership}
		if groups.tasks().Room != c.tasks || groups.memory().Room != c.memory {
			t.Errorf("%q: got %v and %v", c.membership, groups.tasks(), groups.memory())
		}
	}
	l := Limits{Mappings: none, Memory: controlGroups{top, "0::/user.slice/session"}.memory()}
	advice := l.Explain(errors.New("gcc: fatal error: Killed signal terminated program cc1plus"))
	if !strings.Contains(advice, "user.slice/memory.max is 2048") {
		t.Errorf("got %q", advice)
	}
}

func TestUsualLimitsCostNoCores(t *testing.T) {
	l := Limits{CPUs: 256, Tasks: Limit{Room: 4096}, Files: Limit{Room: 4096}, Mappings: none, Memory: none}
	if l.Cores() != 256 || l.Width() < 32 {
		t.Errorf("got %d cores and a width of %d", l.Cores(), l.Width())
	}
}

func TestWorkGoesOnWithNoRoomLeft(t *testing.T) {
	l := Limits{CPUs: 256, Tasks: Limit{Room: -3}, Files: none, Mappings: none, Memory: none}
	if l.Cores() != 1 || l.Width() != 1 {
		t.Errorf("got %d cores and a width of %d", l.Cores(), l.Width())
	}
}
