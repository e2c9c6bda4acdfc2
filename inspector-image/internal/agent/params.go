package agent

import "github.com/beskar7-lab/beskar7/api/wire"

// standIns replace the parameters that a host can do without when all it has to
// do is to tell the manager. Of two values, the later one counts.
const standIns = " beskar7.target=- beskar7.target-digest=- beskar7.provider-id=- beskar7.timeout= beskar7.disk-hints= beskar7.last-disk="

// ReadKernelLine sets Params. It fails only if the line shows no way to the
// manager; any other flaw is kept for the manager to hear of.
func (a *Agent) ReadKernelLine(line string) (err error) {
	if a.Params, a.flaw = wire.ParseKernelLine(line); a.flaw == nil {
		return nil
	}
	if a.Params, err = wire.ParseKernelLine(line + standIns); err != nil {
		return a.flaw
	}
	return nil
}
