package testenv

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Bucket is the empty bucket that a new [MinIO] has.
const Bucket = "rcache"

// MinIO is a real S3 server on loopback.
type MinIO struct {
	Endpoint             string // http://127.0.0.1:PORT
	AccessKey, SecretKey string
	Client               *minio.Client

	cmd    *exec.Cmd
	exited chan struct{}
	dir    string
}

// StartMinIO runs a server until the test ends, or calls [Missing].
func StartMinIO(t testing.TB) *MinIO {
	t.Helper()
	Program(t, "minio")
	m, err := NewMinIO()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Stop)
	return m
}

// NewMinIO runs a server until Stop.
func NewMinIO() (m *MinIO, err error) {
	for range 3 { // another process may take the port first
		m = &MinIO{AccessKey: "tester", SecretKey: rand.Text()}
		if err = m.start(); err == nil {
			return m, nil
		}
		m.Stop()
	}
	return nil, fmt.Errorf("start MinIO: %w", err)
}

func (m *MinIO) start() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address := listener.Addr().String()
	listener.Close()
	m.Endpoint = "http://" + address
	m.Client, err = minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(m.AccessKey, m.SecretKey, ""), MaxRetries: 1})
	if err != nil {
		return err
	}
	if m.dir, err = os.MkdirTemp("", "minio-"); err != nil {
		return err
	}
	var log strings.Builder
	m.cmd = exec.Command("minio", "server", "--quiet", "--address", address, filepath.Join(m.dir, "data"))
	m.cmd.Env = []string{
		"HOME=" + m.dir, "PATH=" + os.Getenv("PATH"), "MINIO_ROOT_USER=" + m.AccessKey, "MINIO_ROOT_PASSWORD=" + m.SecretKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on",
	}
	m.cmd.Stdout, m.cmd.Stderr = &log, &log
	endWithParent(m.cmd)
	if err := m.cmd.Start(); err != nil {
		return err
	}
	m.exited = make(chan struct{})
	go func() {
		_ = m.cmd.Wait() // it only ever ends by a kill, or with its reason in the log
		close(m.exited)
	}()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		err := m.Client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{})
		if err == nil || ctx.Err() != nil {
			return err
		}
		select {
		case <-m.exited:
			return fmt.Errorf("the server ended: %s", &log)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Env returns the variables that lead an S3 client to the server.
func (m *MinIO) Env() []string {
	return []string{"AWS_ENDPOINT_URL=" + m.Endpoint, "AWS_ACCESS_KEY_ID=" + m.AccessKey, "AWS_SECRET_ACCESS_KEY=" + m.SecretKey}
}

// Setenv replaces the test process's own AWS settings with [MinIO.Env].
func (m *MinIO) Setenv(t testing.TB) {
	ClearAWS(t)
	for _, variable := range m.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// ClearAWS hides the developer's own AWS settings from a test.
func ClearAWS(t testing.TB) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "RCACHE_S3_") || name == "S3_ENDPOINT_URL" {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
}

// Stop ends the server and removes its data.
func (m *MinIO) Stop() {
	if m.exited != nil {
		_ = m.cmd.Process.Kill() // it may have ended already
		<-m.exited
	}
	os.RemoveAll(m.dir)
}
