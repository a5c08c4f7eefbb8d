package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"rcache/internal/testenv"
)

func init() { scriptCommands["slurm"] = scriptCommand("", startSlurm) }

const insideCluster = "RCACHE_TEST_IN_CLUSTER"

// TestSlurm runs the script ci_slurm in namespaces of its own. Nothing there can reach a
// network, Slurm has its ports to itself, and every process ends with the test.
func TestSlurm(t *testing.T) {
	for _, program := range []string{"slurmctld", "slurmd", "sbatch", "ip", "unshare", "minio", "cc"} {
		testenv.Program(t, program)
	}
	if os.Getuid() != 0 {
		testenv.Missing(t, "slurmd needs root")
	}
	t.Parallel()
	testenv.Binary(t)
	// Slurm resolves no name, not even localhost, unless there is an address beside the loopback's.
	const network = `ip link set lo up; ip link add inner type veth peer name outer
		ip address add 192.0.2.1/24 dev inner
ip link set inner up; ip link set outer up; hostname localhost; "$@"`
	cmd := exec.CommandContext(t.Context(), "unshare",
		"--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-ec", network, "sh", os.Args[0], "-test.v", "-test.timeout=6m", "-test.run=^TestScript$/^ci_slurm$")
	cmd.Env = append(os.Environ(), insideCluster+"=1")
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: TestScript/ci_slurm") {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Logf("%s", out)
}

const slurmConfiguration = `ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation=%[1]s/state
SlurmctldPidFile=%[1]s/controller.pid
SlurmctldLogFile=%[1]s/controller.log
SlurmdPidFile=%[1]s/%%n.pid
SlurmdLogFile=%[1]s/%%n.log
SlurmdSpoolDir=%[1]s/%%n
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port=7001 CPUs=8 RealMemory=20000
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port=7002 CPUs=8 RealMemory=20000
PartitionName=build Nodes=one,two Default=YES
`

// startSlurm runs a controller and the nodes "one" and "two", without accounting.
func startSlurm(ts *testscript.TestScript, _ []string) {
	if os.Getenv(insideCluster) == "" {
		ts.Value(testKey{}).(testscript.T).Skip("TestSlurm runs this script")
	}
	dir := ts.MkAbs("slurm")
	writeFile(ts, "slurm/slurm.conf", fmt.Sprintf(slurmConfiguration, dir))
	ts.Setenv("SLURM_CONF", dir+"/slurm.conf")
	ts.Check(ts.Exec("mkdir", dir+"/state", dir+"/one", dir+"/two"))
	daemons := [][]string{{"slurmctld", "-D"}, {"slurmd", "-D", "-N", "one"}, {"slurmd", "-D", "-N", "two"}}
	for _, daemon := range daemons {
		cmd := exec.Command(daemon[0], daemon[1:]...)
		cmd.Env = []string{"SLURM_CONF=" + ts.Getenv("SLURM_CONF"), "PATH=" + os.Getenv("PATH")}
		ts.Check(cmd.Start())
		ts.Defer(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	}
	await(ts, []string{`test "$(sinfo --noheader --states=idle --format=%D)" = 2`})
}
