package drivers

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// Status says whether one way of asking the drivers works here, and if not, why.
type Status struct {
	Name   string
	Found  bool
	Detail string
}

// surveyPatience allows for GPUs that NVML has to start first.
const surveyPatience = 10 * time.Second

// Survey tries each source once.
func Survey() []Status { return survey("/", nvmlLibrary, surveyPatience) }

func survey(root, library string, patience time.Duration) []Status {
	cards := newDRM(root)
	return []Status{
		probe("NVML", patience, func() (string, error) { return surveyNVML(newNVIDIA(root, library)) }),
		probe("DRM fdinfo", patience, func() (string, error) { return nameDevices(cards.identify(), "no amdgpu, i915 or xe device") }),
		probe("KFD", patience, func() (string, error) { return surveyKFD(root) }),
	}
}

func probe(name string, patience time.Duration, try func() (string, error)) Status {
	answer := make(chan Status, 1)
	go func() {
		detail, err := try()
		if err != nil {
			detail = err.Error()
		}
		answer <- Status{Name: name, Found: err == nil, Detail: detail}
	}()
	select {
	case status := <-answer:
		return status
	case <-time.After(patience):
		return Status{Name: name, Detail: fmt.Sprintf("no answer in %v: the driver may be hung, see dmesg", patience)}
	}
}

func surveyNVML(source *nvidia) (string, error) {
	session, err := openNVML(source.library)
	switch {
	case errors.Is(err, errNoNVML) && len(source.list()) == 0:
		return "", errors.New("no NVIDIA driver")
	case errors.Is(err, errNoNVML):
		return "", fmt.Errorf("%w: install the driver's utilities or, in a container, set NVIDIA_DRIVER_CAPABILITIES=utility", err)
	case err != nil:
		return "", fmt.Errorf("%w: see whether nvidia-smi works", err)
	}
	defer session.close()
	var found []hardware.Device
	for _, device := range session.devices() {
		found = append(found, device.identity)
	}
	return nameDevices(found, "NVML lists no device")
}

func surveyKFD(root string) (string, error) {
	if _, err := os.Stat(filepath.Join(root, kfdDir, "proc")); err != nil {
		return "", errors.New("no AMD compute driver")
	}
	return "figures for each process in /" + kfdDir + "/proc", nil
}

func nameDevices(found []hardware.Device, ifNone string) (string, error) {
	if len(found) == 0 {
		return "", errors.New(ifNone)
	}
	var names []string
	for _, device := range found {
		names = append(names, fmt.Sprintf("%s (%s)", cmp.Or(device.Name, "GPU"), device.Key))
	}
	return strings.Join(names, ", "), nil
}
