//go:build !linux

package buildcache

import "os"

func startWriteback(*os.File, int64, int64) {}
