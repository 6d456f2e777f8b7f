package report

import (
	"runtime/debug"
	"sync"
)

// SchemaVersion rises when a field of a result changes its meaning or goes. New fields leave it as it is.
const SchemaVersion = 1

// Stamp says what wrote a result.
type Stamp struct {
	SchemaVersion int    `json:"schema_version"`
	Version       string `json:"warpline_version"`
}

// NewStamp is that of this build.
func NewStamp() Stamp { return Stamp{SchemaVersion, Version()} }

// Version is that of the Warpline module, whether it is the main one or a part of a user's program.
var Version = sync.OnceValue(func() string {
	const module = "github.com/warpline/warpline"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(build.Deps, &build.Main) {
			if m.Path == module {
				return m.Version
			}
		}
	}
	return "(unknown)"
})
