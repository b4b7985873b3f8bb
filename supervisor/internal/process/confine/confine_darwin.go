package confine

import "syscall"

// Into fails, as there are no cgroups.
func Into(string, *syscall.SysProcAttr) (done func(), _ error) { return func() {}, syscall.ENOSYS }

// Expendable does nothing, as macOS has no score by which it kills for memory.
func Expendable() (done func()) { return func() {} }

// SetSessionNice does nothing, as macOS does not schedule by session.
func SetSessionNice(int, int, func(error)) {}
