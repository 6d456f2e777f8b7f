package cli

import "syscall"

func adviseHugePages(region []byte) {
	_ = syscall.Madvise(region, syscall.MADV_HUGEPAGE) // a kernel without them is only slower
}
