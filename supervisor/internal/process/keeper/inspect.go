package keeper

import (
	"syscall"

	"gpm/supervisor/internal/process/proc"
)

// Inspect runs proc.Inspect in the keeper, because Yama allows it only to an ancestor of the process.
func (c *Client) Inspect(pid int) (proc.Inspection, error) {
	reply, err := c.askForFile(&message{Op: opInspect, Entry: Entry{Root: proc.Root{PID: pid}}})
	if err != nil {
		return proc.Inspection{}, err
	}
	return proc.Inspection{Memory: reply.Files[0], Call: reply.Text}, nil
}

// Borrow runs proc.Borrow in the keeper, because Yama allows it only to an ancestor of the process.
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

// lookInto answers opInspect and opBorrow. The caller must close the reply's descriptor.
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
