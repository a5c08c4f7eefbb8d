package runenv

import (
	"os"
	"path/filepath"
)

// An Inspection puts a folder of each prefix that has it on a search path.
type Inspection struct {
	Folder   string // relative to the prefix
	Variable string
}

// Inspect returns the changes for the folders that prefix has. The system's are
// left out: naming them would put all that they hold before other packages.
func Inspect(prefix string, inspections []Inspection) (ops Ops) {
	for _, i := range inspections {
		folder := filepath.Join(prefix, i.Folder)
		if info, err := os.Stat(folder); prefix != "" && err == nil && info.IsDir() && !IsSystemPath(prefix) {
			ops = append(ops, Op{Kind: PrependPath, Name: i.Variable, Value: folder})
		}
	}
	return ops
}
