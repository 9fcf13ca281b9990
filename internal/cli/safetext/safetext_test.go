package safetext

import "testing"

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"train 训练.py":    "train 训练.py",
		"\x1b[2Jgone\n":  `\x1b[2Jgone\n`,
		"a\u202eb\u009b": `a\u202eb\u009b`,
		"bad\xff":        `bad\xff`,
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}
