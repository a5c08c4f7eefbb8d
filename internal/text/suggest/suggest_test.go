package suggest

import "testing"

func TestHintNamesOnlyTheClosest(t *testing.T) {
	names := []string{"hdf", "hdf5", "py-numpy", "zlib", "zlib-ng"}
	for typed, want := range map[string]string{
		"zlbi":     "; did you mean zlib?",
		"hdf4":     "; did you mean hdf or hdf5?",
		"numpy":    "; did you mean py-numpy?",
		"Py_NumPy": "; did you mean py-numpy?",
		"openmpi":  "",
	} {
		if got := Hint(typed, names); got != want {
			t.Errorf("Hint(%q) = %q, want %q", typed, got, want)
		}
	}
}
