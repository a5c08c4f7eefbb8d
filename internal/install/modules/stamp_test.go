package modules

import "testing"

func FuzzASealShowsAnyEditOfTheBody(f *testing.F) {
	f.Add("setenv \"A\" \"b\"\n", "# mine\n", true)
	f.Add("", "abcd\nconflict \"a\"\n", false)
	g := &Generator{}
	f.Fuzz(func(t *testing.T, body, added string, isDefault bool) {
		file := moduleFile{hash: "abcd", isDefault: isDefault, body: body}
		text := g.text("", "a/1", file)
		if found := g.parse("a/1", text); found.edited || found.moduleFile != file {
			t.Errorf("it is read as %+v", found)
		}
		if added != "" && !g.parse("a/1", text+added).edited {
			t.Error("an addition goes unseen")
		}
		if found := g.parse("a/1", added); found.seal == "" && found.isDefault {
			t.Error("a file without a seal counts as the default")
		}
	})
}
