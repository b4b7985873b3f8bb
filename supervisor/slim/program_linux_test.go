package slim

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func residentOfFiles(t *testing.T) (kB int) {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "RssFile:")
	_, shared, _ := strings.Cut(rest, "RssShmem:") // The binary may be on a tmpfs.
	var inMemory int
	if _, err := fmt.Sscan(rest, &kB); err != nil {
		t.Fatal(err)
	} else if _, err := fmt.Sscan(shared, &inMemory); err != nil {
		t.Fatal(err)
	}
	return kB + inMemory
}

func TestUnmappedPagesLeaveAndTheProgramGoesOn(t *testing.T) {
	before := residentOfFiles(t)
	if unmapProgram(); residentOfFiles(t) >= before {
		t.Errorf("%d kB are resident, and %d were", residentOfFiles(t), before)
	}
}
