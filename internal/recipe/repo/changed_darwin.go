package repo

import "syscall"

func changeTime(info *syscall.Stat_t) int64 { return info.Ctimespec.Nano() }
