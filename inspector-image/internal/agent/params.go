package agent

import "github.com/beskar7-lab/beskar7/api/wire"

// placeholders override the parameters that a host does not need in order to report a
// failure. If a parameter appears twice, the later value wins.
const placeholders = " beskar7.target=- beskar7.target-digest=- beskar7.provider-id=- beskar7.timeout= beskar7.disk-hints= beskar7.last-disk="

// ReadKernelLine sets Params. It fails only if the line does not say how to reach the
// manager. Any other error is kept, to be reported to the manager.
func (a *Agent) ReadKernelLine(line string) (err error) {
	if a.Params, a.paramsErr = wire.ParseKernelLine(line); a.paramsErr == nil {
		return nil
	}
	if a.Params, err = wire.ParseKernelLine(line + placeholders); err != nil {
		return a.paramsErr
	}
	return nil
}
