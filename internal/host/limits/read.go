package limits

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// read asks the kernel. What it cannot find out counts as no limit.
func read() Limits {
	l := Limits{Tasks: userTasks(), Files: rlimit(unix.RLIMIT_NOFILE, "-n", 1), Mappings: mappings(), Memory: none}
	groups := controlGroups{top: "/sys/fs/cgroup", membership: readSmall("/proc/self/cgroup")}
	l.Tasks = tighter(l.Tasks, groups.tasks())
	l.Memory = groups.memory()
	return l
}

// rlimit reads the limit that ulimit shows with a flag, in multiples of unit.
func rlimit(resource int, flag string, unit uint64) Limit {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil || limit.Cur >= unlimited {
		return none
	}
	return Limit{Setting: fmt.Sprintf("`ulimit %s` is %d", flag, limit.Cur/unit), Room: int64(limit.Cur)}
}

// userTasks returns `ulimit -u`, which counts the threads of all the user's processes.
func userTasks() Limit {
	const worthCounting = 1024 // above this, a user's other programs hardly matter
	limit := rlimit(unix.RLIMIT_NPROC, "-u", 1)
	if limit.Room <= worthCounting && os.Getuid() != 0 { // the kernel's threads are root's
		limit.Room -= otherTasksOfUser()
	}
	return limit
}

func otherTasksOfUser() int64 {
	proc, err := os.Open("/proc")
	if err != nil {
		return 0
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0) // a part of the list is better than none
	user := os.Getuid()
	self := os.Getpid()
	var tasks int64
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err != nil || pid == self {
			continue
		}
		var threads syscall.Stat_t
		if syscall.Stat("/proc/"+name+"/task", &threads) == nil && int(threads.Uid) == user {
			tasks += int64(threads.Nlink) - 2 // a folder has two links, and one for each folder in it
		}
	}
	return tasks
}

// mappings returns the tighter of `ulimit -v` and `ulimit -d`, less what is mapped
// already. That is most of a small `ulimit -v`, as the runtime reserves its tables at the start.
func mappings() Limit {
	space := rlimit(unix.RLIMIT_AS, "-v", 1024)
	data := rlimit(unix.RLIMIT_DATA, "-d", 1024)
	if space == none && data == none {
		return none
	}
	mapped, mappedData := parseStatm(readSmall("/proc/self/statm"))
	space.Room -= mapped
	data.Room -= mappedData
	return tighter(space, data)
}

// parseStatm returns the bytes that a process has mapped, in all and for data. What is unknown is 0.
func parseStatm(text string) (all, data int64) {
	const sizeField, dataField = 0, 5
	pages := strings.Fields(text)
	if len(pages) <= dataField {
		return 0, 0
	}
	return bytesOfPages(pages[sizeField]), bytesOfPages(pages[dataField])
}

func bytesOfPages(count string) int64 {
	pageSize := int64(os.Getpagesize())
	pages, err := strconv.ParseInt(count, 10, 64)
	if err != nil || pages < 0 || pages > unlimited/pageSize {
		return 0
	}
	return pages * pageSize
}

// controlGroups finds the limits that systemd, Slurm and containers set.
type controlGroups struct {
	top        string // where they are mounted
	membership string // the text of /proc/self/cgroup
}

// folders returns the group of a controller and those above it, as the limits of all hold.
// In a container only the top may exist, as its own group is mounted there.
func (c controlGroups) folders(controller string) (folders []string, version int) {
	var top, group string
	for line := range strings.Lines(c.membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		if slices.Contains(strings.Split(fields[1], ","), controller) {
			version = 1
			top = path.Join(c.top, controller)
			group = fields[2]
			break
		}
		if fields[1] == "" {
			version = 2
			top = c.top
			group = fields[2]
		}
	}
	if version == 0 {
		return nil, 0
	}
	for group = path.Clean("/" + group); group != "/"; group = path.Dir(group) {
		folders = append(folders, top+group)
	}
	return append(folders, top), version
}

func (c controlGroups) tasks() Limit {
	tightest := none
	folders, _ := c.folders("pids")
	for _, folder := range folders {
		limit := groupLimit(folder + "/pids.max")
		if limit == none {
			continue
		}
		inUse, _ := strconv.ParseInt(readSmall(folder+"/pids.current"), 10, 64) // 0 if it is unknown
		limit.Room -= inUse
		tightest = tighter(tightest, limit)
	}
	return tightest
}

// memory takes nothing off for what is in use, which is mostly cached files that the kernel gives up.
func (c controlGroups) memory() Limit {
	folders, version := c.folders("memory")
	file := "/memory.max"
	if version == 1 {
		file = "/memory.limit_in_bytes"
	}
	tightest := none
	for _, folder := range folders {
		tightest = tighter(tightest, groupLimit(folder+file))
	}
	return tightest
}

// groupLimit reads a file that holds a number or "max". Version 1 writes a huge number for no limit.
func groupLimit(file string) Limit {
	const huge = 1 << 60
	value, err := strconv.ParseInt(readSmall(file), 10, 64)
	if err != nil || value > huge {
		return none
	}
	return Limit{Setting: fmt.Sprintf("%s is %d", file, value), Room: value}
}

// readSmall returns one of the kernel's short files, or "". It runs at the start
// of every command, so it makes three system calls where os.ReadFile makes ten.
func readSmall(file string) string {
	fd, err := syscall.Open(file, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	var buffer [4096]byte
	n, err := syscall.Read(fd, buffer[:])
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(buffer[:n]))
}
