package keeper

import (
	"syscall"

	"gpm/supervisor/internal/process/proc"
)

// Inspect is proc.Inspect in the keeper. Under Yama, only an ancestor of the process may call that.
func (c *Client) Inspect(pid int) (proc.Inspection, error) {
	reply, err := c.askForFile(&message{Op: opInspect, Entry: Entry{Root: proc.Root{PID: pid}}})
	if err != nil {
		return proc.Inspection{}, err
	}
	return proc.Inspection{Memory: reply.Files[0], Call: reply.Text}, nil
}

// Borrow is proc.Borrow in the keeper, for the same reason.
func (c *Client) Borrow(pid, fd int) (int, error) {
	reply, err := c.askForFile(&message{Op: opBorrow, Entry: Entry{Root: proc.Root{PID: pid}}, FD: fd})
	if err != nil {
		return -1, err
	}
	return reply.Files[0], nil
}

func (c *Client) askForFile(request *message) (*message, error) {
	reply, err := c.ask(request)
	if err == nil && reply.lostFiles {
		return nil, syscall.EMFILE
	}
	return reply, err
}

// lookInto answers those two requests. The keeper does not keep the reply's descriptor.
func lookInto(request *message) *message {
	reply := &message{Op: opReply, Seq: request.Seq}
	var fd int
	var err error
	if request.Op == opBorrow {
		fd, err = proc.Borrow(request.Root.PID, request.FD)
	} else {
		var inspection proc.Inspection
		inspection, err = proc.Inspect(request.Root.PID)
		fd, reply.Text = inspection.Memory, inspection.Call
	}
	if err != nil {
		reply.Errno = errnoOf(err)
	} else {
		reply.Files = []int{fd}
	}
	return reply
}
