package serve

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/testenv"
)

// A browser is a tab of Chromium, driven by its DevTools protocol over a pipe.
type browser struct {
	*testing.T
	commands *os.File
	answers  *bufio.Reader
	session  string
	lastID   int
}

type parameters map[string]any

func startBrowser(t *testing.T) *browser {
	profile := testenv.Must(os.MkdirTemp("", "chromium-"))
	cmd := exec.Command(testenv.Program(t, "chromium"), "--headless", "--remote-debugging-pipe",
		"--user-data-dir="+profile,
		"--window-size=1280,900", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	answers, theirAnswers, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	cmd.Env = append(os.Environ(), "HOME="+profile, "TMPDIR="+profile)
	must(t, cmd.Start())
	theirCommands.Close()
	theirAnswers.Close()
	t.Cleanup(func() {
		commands.Close() // on which it quits
		answers.Close()
		_ = cmd.Wait()
		os.RemoveAll(profile)
	})
	b := &browser{T: t, commands: commands, answers: bufio.NewReader(answers)}
	tab := b.call("Target.createTarget", parameters{"url": "about:blank"}).TargetID
	b.session = b.call("Target.attachToTarget", parameters{"targetId": tab, "flatten": true}).SessionID
	return b
}

// outcome has the fields of all results that the tests use.
type outcome struct {
	TargetID, SessionID string
	Result              struct{ Value json.RawMessage }
	Data                []byte
}

func (b *browser) call(method string, params parameters) outcome {
	b.Helper()
	b.lastID++
	message := parameters{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	testenv.Must(b.commands.Write(append(testenv.Must(json.Marshal(message)), 0)))
	for {
		var answer struct {
			ID     int
			Result outcome
			Error  json.RawMessage
		}
		text, err := b.answers.ReadBytes(0)
		must(b, err)
		must(b, json.Unmarshal(text[:len(text)-1], &answer))
		if answer.ID == b.lastID {
			if answer.Error != nil && method != "Runtime.evaluate" { // which fails while a page loads
				b.Fatalf("%s: %s", method, answer.Error)
			}
			return answer.Result
		}
	}
}

// eval returns the JSON of an expression's value.
func (b *browser) eval(expression string) string {
	b.Helper()
	return string(b.call("Runtime.evaluate", parameters{"expression": expression, "returnByValue": true}).Result.Value)
}

func (b *browser) await(condition string) {
	b.Helper()
	for start := time.Now(); b.eval(condition) != "true"; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			b.Fatalf("never true: %s\nThe page says %s", condition, b.eval("document.body.innerText"))
		}
	}
}

// awaitText waits until what a selector matches shows each of the texts.
func (b *browser) awaitText(selector string, texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.innerText.includes(%q))", selector, text))
	}
}

func (b *browser) awaitCount(selector string, n int) {
	b.Helper()
	b.await(fmt.Sprintf("document.querySelectorAll(%q).length == %d", selector, n))
}

func (b *browser) click(selector string) {
	b.eval(fmt.Sprintf("document.querySelector(%q).click()", selector))
}

func (b *browser) search(text string) {
	b.eval("search.focus(); search.select()")
	b.call("Input.insertText", parameters{"text": text})
}

// screenshot saves the page under a name, if go test was given -artifacts.
func (b *browser) screenshot(name string) {
	must(b, os.WriteFile(b.ArtifactDir()+"/"+name+".png", b.call("Page.captureScreenshot", parameters{}).Data, 0o666))
}
