package supervisor

import "strconv"

// shortHome is another name for the home, which is the keeper's working directory.
func (s *Supervisor) shortHome() string { return "/proc/" + strconv.Itoa(s.keeperPID) + "/cwd" }
