package systemd

import "testing"

func TestAUnitHoldsTheCgroupsBelowIt(t *testing.T) {
	for groups, want := range map[string]string{
		"0::/system.slice/gpm-deploy.service\n":                                    "gpm-deploy.service",
		"0::/system.slice/gpm-deploy.service/.control\n":                           "gpm-deploy.service",
		"0::/user.slice/user@1000.service/app.slice/gpm-a.0123abcd.service/apps\n": "gpm-a.0123abcd.service",
		"0::/system.slice/gpm.service\n":                                           "",
		"0::/user.slice/user-1000.slice/session-3.scope\n":                         "",
	} {
		if got := unitIn(groups); got != want {
			t.Errorf("%q is in %q, not %q", groups, want, got)
		}
	}
}
