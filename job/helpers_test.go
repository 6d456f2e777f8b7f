package job_test

import (
	"github.com/warpline/warpline/fabric"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func system(name string) fabric.Spec { return must(fabric.Load(name)) }
