package bootscript_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/server/bootscript"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/fixture"
)

type scriptInput struct {
	bootscript.Renderer
	*run.Run
}

func input() scriptInput {
	return scriptInput{
		bootscript.Renderer{API: "https://127.0.0.1:8082", CA: func() []byte { return []byte("CA") }},
		run.ForMachine(fixture.Host("ns", "h"), fixture.Machine("ns", "m")),
	}
}

func TestRender(t *testing.T) {
	in := input()
	spec := &in.Machine.Spec
	digest := spec.TargetImageDigest
	spec.InspectionImageURL += "/"
	in.API += "/"
	spec.TargetImageDigest, in.Machine.Status.TargetImageDigest = "", digest
	spec.TargetDisk, spec.StaticIP = "/dev/sdb", "127.0.0.5:::8"

	script, err := in.Render(in.Run, "tok", bootscript.ParseMAC("52:54:00:00:00:AB"))
	require.NoError(t, err)
	assert.Equal(t, "#!ipxe\n"+
		"kernel http://127.0.0.1:1/inspector/vmlinuz beskar7.api=https://127.0.0.1:8082 beskar7.namespace=ns beskar7.host=h"+
		" beskar7.token=tok beskar7.target=http://127.0.0.1:1/os.raw beskar7.target-digest="+digest+
		" beskar7.provider-id=b7://ns/h beskar7.ca=Q0E= beskar7.disk=/dev/sdb beskar7.ip=127.0.0.5:::8 BOOTIF=01-52-54-00-00-00-ab quiet\n"+
		"initrd http://127.0.0.1:1/inspector/initrd.img\n"+
		"boot\n", script)
}

func TestRenderChecksWhatIsNotInTheSpec(t *testing.T) {
	in := input()
	in.Host.Name = "H_1"
	require.ErrorContains(t, in.Renderer.Check(in.Run), "the provider ID")
	in = input()
	in.API = "manager:8082"
	require.ErrorContains(t, in.Renderer.Check(in.Run), "--bootstrap-url-base")
}

func TestTheSpecsDigestBeatsThePin(t *testing.T) {
	in := input()
	in.Machine.Status.TargetImageDigest = "sha256:" + strings.Repeat("0", 64)
	script, err := in.Render(in.Run, "tok", nil)
	require.NoError(t, err)
	assert.Contains(t, script, " beskar7.target-digest="+in.Machine.Spec.TargetImageDigest+" ")
	assert.Contains(t, script, " beskar7.ca=Q0E= quiet\n", "no optional parameter follows")
}

func TestCheckNamesTheFieldAndNotItsValue(t *testing.T) {
	for _, c := range []struct {
		field string
		spoil func(*infrav1.Beskar7MachineSpec)
	}{
		{"inspectionImageURL", func(s *infrav1.Beskar7MachineSpec) { s.InspectionImageURL = "http://localhost/\nprivate" }},
		{"inspectionImageURL", func(s *infrav1.Beskar7MachineSpec) { s.InspectionImageURL = "http://localhost/${private}" }},
		{"inspectionImageURL", func(s *infrav1.Beskar7MachineSpec) { s.InspectionImageURL = "http://localhost/i?private" }},
		{"targetImageURL", func(s *infrav1.Beskar7MachineSpec) { s.TargetImageURL = "file://localhost/private" }},
		{"targetImageURL", func(s *infrav1.Beskar7MachineSpec) { s.TargetImageURL = "http:///private" }},
		{"targetImageDigest", func(s *infrav1.Beskar7MachineSpec) { s.TargetImageDigest = "" }},
		{"targetDisk", func(s *infrav1.Beskar7MachineSpec) { s.TargetDisk = "sda;private" }},
		{"staticIP", func(s *infrav1.Beskar7MachineSpec) { s.StaticIP = "private" }},
		{"staticIP", func(s *infrav1.Beskar7MachineSpec) { s.StaticIP = "192.0.2.256:::24" }},
		{"staticIP", func(s *infrav1.Beskar7MachineSpec) { s.StaticIP = "192.0.2.5:::33" }},
	} {
		in := input()
		c.spoil(&in.Machine.Spec)
		err := in.Renderer.Check(in.Run)
		require.ErrorContains(t, err, "spec."+c.field)
		assert.NotContains(t, err.Error(), "private")
	}
}

func TestTheLongestLineThatCheckAllowsFitsWithEverythingAdded(t *testing.T) {
	in := input()
	in.Host.Annotations = map[string]string{infrav1.InstallsAnnotation: `{"installs":[{}]}`}
	in.Machine.Spec.TargetImageDigest, in.Machine.Spec.DataSource = "sha512:"+strings.Repeat("0a", 64), wire.ConfigDrive
	for range wire.MaxKernelLine {
		if in.Machine.Spec.TargetImageURL += "x"; in.Renderer.Check(in.Run) != nil {
			break
		}
	}
	require.ErrorIs(t, in.Renderer.Check(in.Run), wire.ErrKernelLineTooLong)
	in.Machine.Spec.TargetImageURL = strings.TrimSuffix(in.Machine.Spec.TargetImageURL, "x")

	realToken := fixture.NewRun(t, fixture.FakeClient(), "ns").Credentials().Token()
	script, err := in.Render(in.Run, realToken, bootscript.ParseMAC(fixture.MAC))
	require.NoError(t, err)
	underUEFI := strings.TrimPrefix(strings.Split(script, "\n")[1], "kernel "+in.Machine.Spec.InspectionImageURL+"/")
	assert.Contains(t, underUEFI, " beskar7.erase-owed=1 ")
	assert.Contains(t, underUEFI, " beskar7.data-source=ConfigDrive ")
	assert.Len(t, underUEFI, wire.MaxKernelLine)
}

func TestKernelArgsComeFirstAndCountTowardsTheLimit(t *testing.T) {
	in := input()
	var err error
	in.KernelArgs, err = bootscript.ParseKernelArgs(" pci=realloc\r\n\tbeskar7.debug=true ")
	require.NoError(t, err)
	script, err := in.Render(in.Run, "tok", nil)
	require.NoError(t, err)
	assert.Contains(t, script, "/vmlinuz pci=realloc beskar7.debug=true beskar7.api=")

	in.KernelArgs = bootscript.KernelArgs{strings.Repeat("x", wire.MaxKernelLine-100)}
	require.ErrorIs(t, in.Renderer.Check(in.Run), wire.ErrKernelLineTooLong)
	assert.ErrorContains(t, in.Renderer.Check(in.Run), "--inspector-kernel-args")
}

func TestKernelArgsCannotControlIPXEOrTheInspector(t *testing.T) {
	for _, word := range []string{"||", "&&", ";", "#x", `a="b"`, `a\`, "a=${ip}", "beskar7.disk=/dev/sdb", "BOOTIF=01-52-54-00-00-00-ab"} {
		_, err := bootscript.ParseKernelArgs("quiet " + word)
		assert.ErrorContains(t, err, "word 2", word)
	}
}

func TestParseMACTakesOnlyIPXEsForm(t *testing.T) {
	for _, text := range []string{"", "${net0/mac}", "52-54-00-00-00-01", "52:54:00:00:00:01:02:03", "52:54:00:00:00:01\nshell"} {
		assert.Nil(t, bootscript.ParseMAC(text), text)
	}
}
