//go:build !linux

package layout

import "os"

func startWriteback(*os.File, int64, int64) {}
