// Package cl makes OpenCL calls and enters each in a book. It uses go-opencl where
// that has the call, and C where it does not.
package cl

// #cgo CFLAGS: -Wall -Werror
// #cgo LDFLAGS: -lOpenCL -ldl
// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	gocl "github.com/jgillich/go-opencl/cl"
)

// Device is an OpenCL device and what it can do.
type Device struct {
	Platform, Name             string
	PlatformIndex, DeviceIndex int
	GPU                        bool
	Memory, MaxBuffer          uint64
	Alignment                  uint64 // of sub-buffers, in bytes
	Images, SVM, Compiler      bool
	Native                     bool // it runs host functions
	Properties                 bool // it has the creators that take a list of properties

	hasTimers bool
	device    *gocl.Device
}

// handleOf reads the handle that go-opencl hides as the first field of each of its types.
func handleOf[T any](wrapper *T) uint64 {
	if wrapper == nil {
		return 0
	}
	return uint64(reflect.ValueOf(wrapper).Elem().Field(0).Pointer())
}

// Devices lists the devices of all platforms.
func Devices() ([]*Device, error) {
	platforms, _ := gocl.GetPlatforms() // it fails where there are none
	var devices []*Device
	for p, platform := range platforms {
		found, _ := platform.GetDevices(gocl.DeviceTypeAll)
		for d, device := range found {
			described := describe(device)
			described.Platform, described.PlatformIndex, described.DeviceIndex = platform.Name(), p, d
			devices = append(devices, described)
		}
	}
	if len(devices) == 0 && len(platforms) > 0 {
		return nil, fmt.Errorf("%s offers this user no OpenCL device: a GPU's runtime needs access to its files in /dev, "+
			"and PoCL a home folder that it can write to, or POCL_CACHE_DIR", platforms[0].Name())
	}
	if len(devices) == 0 {
		return nil, errors.New("no OpenCL device was found: install your GPU's OpenCL runtime or, to use the CPU, pocl-opencl-icd")
	}
	return devices, nil
}

func describe(device *gocl.Device) *Device {
	var major, minor int
	_, _ = fmt.Sscanf(device.Version(), "OpenCL %d.%d", &major, &minor) // a version that cannot be read promises nothing
	return &Device{
		Name: device.Name(), GPU: device.Type()&gocl.DeviceTypeGPU != 0,
		Memory: uint64(device.GlobalMemSize()), MaxBuffer: uint64(device.MaxMemAllocSize()),
		Alignment: uint64(max(device.MemBaseAddrAlign()/8, 1)), Images: device.ImageSupport(), Compiler: device.CompilerAvailable(),
		Native: device.ExecutionCapabilities()&gocl.ExecCapabilityNativeKernel != 0,
		// A loader jumps to a null address for a function that is newer than the runtime.
		SVM:        major >= 2 && bool(C.has_svm(C.handle(handleOf(device)))),
		Properties: major >= 3 && bool(C.loader_has_properties()),
		hasTimers:  major*10+minor >= 21,
		device:     device,
	}
}

// Choose finds a device by number or part of a name. Of several that fit it takes
// the first GPU, or else the first.
func Choose(platform, device string) (*Device, error) {
	all, err := Devices()
	if err != nil {
		return nil, err
	}
	fitting := slices.DeleteFunc(slices.Clone(all), func(d *Device) bool {
		return !fits(platform, d.PlatformIndex, d.Platform) || !fits(device, d.DeviceIndex, d.Name)
	})
	if len(fitting) == 0 {
		choices := make([]string, len(all))
		for i, d := range all {
			choices[i] = d.String()
		}
		return nil, fmt.Errorf("no OpenCL device fits that choice; there is: %s", strings.Join(choices, "; "))
	}
	return fitting[max(0, slices.IndexFunc(fitting, func(d *Device) bool { return d.GPU }))], nil
}

func fits(choice string, index int, name string) bool {
	choice = strings.TrimSpace(choice)
	if number, err := strconv.Atoi(choice); err == nil && len(choice) <= 2 { // "3090" is part of a name
		return number == index
	}
	return strings.Contains(strings.ToLower(name), strings.ToLower(choice))
}

// String names the device and the flags that choose it.
func (d *Device) String() string {
	return fmt.Sprintf("--platform %d --device %d  %s, on %s", d.PlatformIndex, d.DeviceIndex, d.Name, d.Platform)
}
