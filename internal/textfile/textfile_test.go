package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a file")
	for _, saved := range []string{"a\né\n", "\ufeffa\r\né\r\n", "a\ré\r", "\xff\xfea\x00\n\x00\xe9\x00\n\x00", "\xfe\xff\x00a\x00\n\x00\xe9\x00\n"} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(path, 100); err != nil || string(got) != "a\né\n" {
			t.Errorf("%q reads as %q, %v", saved, got, err)
		}
	}
	for refused, cause := range map[string]string{path: "larger than the limit", filepath.Dir(path): "is a folder"} {
		if _, err := Read(refused, 2); err == nil || !strings.Contains(err.Error(), refused+" ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("the error is %v, want %q", err, cause)
		}
	}
}
