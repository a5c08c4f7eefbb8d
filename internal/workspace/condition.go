package workspace

import "errors"

func (w *Workspace) holds(string) (bool, error) {
	return false, errors.New("cannot evaluate conditions yet")
}
