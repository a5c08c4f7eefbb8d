package testenv

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Bucket is the empty bucket that a new [S3Server] has.
const Bucket = "rcache"

// S3Server is a real S3 server on loopback.
type S3Server struct {
	Endpoint             string // http://127.0.0.1:PORT
	AccessKey, SecretKey string
	Client               *minio.Client
	server
}

// MinIO is the server that most tests use.
type MinIO = S3Server

// StartMinIO runs a server until the test ends, or calls [Missing].
func StartMinIO(t testing.TB) *S3Server { return startS3(t, "minio") }

// StartSeaweedFS is like [StartMinIO].
func StartSeaweedFS(t testing.TB) *S3Server { return startS3(t, "weed") }

// StartGarage is like [StartMinIO]. Its region is "garage".
func StartGarage(t testing.TB) *S3Server { return startS3(t, "garage") }

// s3Runners serve on the first of some free ports, and make the bucket.
var s3Runners = map[string]func(m *S3Server, ports []string) error{
	"minio": (*S3Server).runMinIO, "weed": (*S3Server).runSeaweedFS, "garage": (*S3Server).runGarage,
}

func startS3(t testing.TB, program string) *S3Server {
	t.Helper()
	Program(t, program)
	m, err := NewS3(program)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Stop)
	return m
}

func randomHex(bytes int) string {
	data := make([]byte, bytes)
	rand.Read(data)
	return hex.EncodeToString(data)
}

// NewS3 runs the program minio, weed or garage until Stop.
func NewS3(program string) (*S3Server, error) {
	run := s3Runners[program]
	if run == nil {
		return nil, fmt.Errorf("%s is not minio, weed or garage", program)
	}
	m := &S3Server{AccessKey: "GK" + randomHex(12), SecretKey: randomHex(32)} // the only form that Garage takes
	return m, startServer(&m.server, program, func() (err error) {
		ports := freePorts(8)
		m.Endpoint = "http://127.0.0.1:" + ports[0]
		keys := credentials.NewStaticV4(m.AccessKey, m.SecretKey, "")
		m.Client, err = minio.New("127.0.0.1:"+ports[0], &minio.Options{Creds: keys, MaxRetries: 1})
		if err != nil {
			return err
		}
		return run(m, ports)
	})
}

func (m *S3Server) makeBucket(ctx context.Context) error {
	return m.Client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{})
}

func (m *S3Server) runMinIO(ports []string) error {
	cmd := m.command("minio", "server", "--quiet", "--address", "127.0.0.1:"+ports[0], m.path("data"))
	cmd.Env = append(cmd.Env, "MINIO_ROOT_USER="+m.AccessKey, "MINIO_ROOT_PASSWORD="+m.SecretKey,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on")
	return m.run(cmd, m.makeBucket)
}

// By default SeaweedFS listens on the machine's outer address, and on several more ports.
func (m *S3Server) runSeaweedFS(ports []string) error {
	args := []string{
		"server", "-s3", "-dir=" + m.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none",
		"-s3.port.iceberg=0", "-s3.localSocket=" + m.path("s3.sock"), "-filer.localSocket=" + m.path("filer.sock"),
		"-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0",
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
		m.litter = append(m.litter, "/tmp/seaweedfs-"+part+"-grpc-"+ports[2*i+1]+".sock")
	}
	cmd := m.command("weed", args...)
	cmd.Env = append(cmd.Env, "AWS_ACCESS_KEY_ID="+m.AccessKey, "AWS_SECRET_ACCESS_KEY="+m.SecretKey,
		"WEED_MASTER_VOLUME_GROWTH_COPY_1=1")
	return m.run(cmd, m.makeBucket)
}

// Garage looks for other nodes, and sends traces, only where its settings say so.
func (m *S3Server) runGarage(ports []string) error {
	config := fmt.Appendf(nil, `
metadata_dir = %q
data_dir = %q
replication_factor = 1
rpc_bind_addr = "127.0.0.1:%[3]s"
rpc_public_addr = "127.0.0.1:%[3]s"
rpc_secret = %q

[s3_api]
s3_region = "garage"
api_bind_addr = "127.0.0.1:%s"
`, m.path("meta"), m.path("data"), ports[1], randomHex(32), ports[0])
	if err := os.WriteFile(m.path("garage.toml"), config, 0o600); err != nil {
		return err
	}
	garage := func(args string) (string, error) {
		return output(m.command("garage", strings.Fields("-c garage.toml "+args)...))
	}
	if err := m.run(m.command("garage", "-c", "garage.toml", "server"), func(context.Context) error {
		_, err := garage("status")
		return err
	}); err != nil {
		return err
	}
	node, err := garage("node id -q")
	for _, step := range []string{
		fmt.Sprintf("layout assign -z here -c 10G %.16s", node), "layout apply --version 1",
		"key import --yes " + m.AccessKey + " " + m.SecretKey,
		"bucket create " + Bucket, "bucket allow --read --write " + Bucket + " --key " + m.AccessKey,
	} {
		if err == nil {
			_, err = garage(step)
		}
	}
	return err
}

// Env returns the variables that lead an S3 client to the server.
func (m *S3Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + m.Endpoint, "AWS_ACCESS_KEY_ID=" + m.AccessKey, "AWS_SECRET_ACCESS_KEY=" + m.SecretKey,
	}
}

// Setenv replaces the test process's own AWS settings with [S3Server.Env].
func (m *S3Server) Setenv(t testing.TB) {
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
