package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

func (m *making) makeSquashfs(ctx context.Context, args []string) (*Result, error) {
	program, err := exec.LookPath("mksquashfs")
	if err != nil {
		return nil, fmt.Errorf("a squashfs image needs squashfs-tools 4.4 or later: %w", err)
	}
	if err := m.fill(ctx, args); err != nil {
		return nil, err
	}
	task := m.w.Progress().Start("pack "+m.Output, 0)
	defer task.Done()
	size, sum, err := m.publishFile(func(draft *os.File) error {
		// A name that starts with a dash would pass for an option.
		pack := exec.CommandContext(ctx, program, m.staged.Dir, "/dev/fd/3", "-noappend", "-no-progress",
			"-all-root", "-no-xattrs", "-comp", "zstd", "-Xcompression-level", "3",
			"-mem", "512M", // its default is a quarter of the machine's, which a login node's users share
			"-processors", strconv.Itoa(m.w.Options.Jobs))
		pack.ExtraFiles = []*os.File{draft}
		// Later times, which are those of folders and records, become this one. Python's bytecode keeps its sources'.
		pack.Env = []string{fmt.Sprint("SOURCE_DATE_EPOCH=", m.created().Unix())}
		if output, err := pack.CombinedOutput(); err != nil {
			return fmt.Errorf("mksquashfs: %w: %s", err, strings.TrimSpace(string(output)))
		}
		return nil
	})
	return &Result{Image: m.Output, Digest: sum.String(), Packages: len(m.staged.Items), Size: size}, err
}
