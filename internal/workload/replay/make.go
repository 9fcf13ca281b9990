package replay

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
)

// make creates the real counterpart of an object, or the nearest that the device allows.
func (p *process) make(o *object, s *step) (err error) {
	if s.Via == cl.WithProperties && !p.Properties {
		s.Via = cl.Usual
	}
	switch o.form {
	case asNothing:
		return nil
	case asContext:
		return o.become(p.Context())
	case asSubBuffer, asImageView:
		p.makeView(o, s)
		return nil
	case asEvent:
		if o.parent.is(asQueue) {
			o.borrows = false
			return o.become(p.Marker(o.parent.parts[0]))
		}
	}
	context, err := p.contextOf(o)
	if err != nil {
		return err
	}
	switch o.form {
	case asEvent:
		return o.become(p.UserEvent(context.parts[0]))
	case asQueue:
		return o.become(p.Queue(context.parts[0]))
	case asSampler:
		if o.become(p.Sampler(context.parts[0])) != nil {
			p.omitted["samplers refused by the device"]++
		}
		return nil
	}
	if err := p.makeStorage(o, s, context); err != nil {
		return fmt.Errorf("the device could not give %s more: %w", units.Bytes(s.Size), err)
	}
	return nil
}

func (o *object) become(part *cl.Object, err error) error {
	if err == nil {
		o.parts = append(o.parts, part)
	}
	return err
}

// is reports whether o was really made, in one piece, as that.
func (o *object) is(f form) bool { return o != nil && o.form == f && len(o.parts) == 1 }

func (p *process) contextOf(o *object) (*object, error) {
	if o.parent.is(asContext) {
		o.borrows = o.form == asSVM // the specification gives SVM no hold on its context
		return o.parent, nil
	}
	if p.spare == nil {
		spare := &object{form: asContext}
		if err := spare.become(p.Context()); err != nil {
			return nil, err
		}
		p.spare = spare
	}
	return p.spare, nil
}

func (p *process) makeView(o *object, s *step) {
	viewable := o.parent.is(asBuffer) || o.form == asImageView && (o.parent.is(asImage) || o.parent.is(asSubBuffer))
	if viewable {
		parent := o.parent.parts[0]
		if o.form == asSubBuffer {
			_ = o.become(p.SubBuffer(parent, s.Offset, s.Size)) // a refusal is counted below
		} else if context := parent.Context(); p.canMake(context, s) {
			_ = o.become(p.Image(context, s.Via, *s.Image, s.Size, parent))
		}
	}
	if o.borrows = o.parent != nil && len(o.parts) == 0; len(o.parts) == 0 {
		p.omitted["views that could not be made, and only held their parents"]++
	}
}

// canMake also refuses a size that does not go with its description, as in a forged recording.
func (p *process) canMake(context *cl.Object, s *step) bool {
	size, known := opencl.ImageBytes(s.Image)
	return known && size == s.Size && size <= p.MaxBuffer && s.Image.MipLevels <= 1 && p.HasFormat(context, *s.Image)
}

func (p *process) makeStorage(o *object, s *step, context *object) (err error) {
	switch o.form {
	case asImage:
		isView := s.Image.Type == opencl.Image1DBuffer
		if isView || !p.canMake(context.parts[0], s) || o.become(p.Image(context.parts[0], s.Via, *s.Image, s.Size, nil)) != nil {
			p.omitted["images that the device lacks, made as buffers"]++
		}
	case asSVM:
		if !p.SVM || s.Size > p.MaxBuffer || o.become(p.AllocateSVM(context.parts[0], s.Size)) != nil {
			p.omitted["blocks of SVM that the device lacks, made as buffers"]++
		}
	}
	if len(o.parts) == 0 {
		if err := p.makeBuffers(o, s, context.parts[0]); err != nil {
			return err
		}
	}
	if context.writer == nil {
		if context.writer, err = p.Queue(context.parts[0]); err != nil {
			return err
		}
	}
	for _, part := range o.parts {
		if err := p.Fill(context.writer, part, 1); err != nil {
			return err
		}
	}
	return nil
}

func (p *process) makeBuffers(o *object, s *step, context *cl.Object) error {
	via := s.Via
	if o.form = asBuffer; via != cl.WithProperties {
		via = cl.Usual
	}
	flags := s.Flags & (cl.ReadWrite | cl.WriteOnly | cl.ReadOnly | cl.AllocHostPointer)
	switch {
	case s.Size == 0:
		p.omitted["allocations of unknown size"]++
	case s.Size > 2*p.Memory: // not even by --force and paging
		return fmt.Errorf("it has %s in all", units.Bytes(p.Memory))
	case s.Size > p.MaxBuffer:
		p.omitted["allocations split for being larger than the device's largest buffer"]++
	case s.Flags&cl.UseHostPointer != 0:
		p.omitted["buffers over the program's own memory, made as plain ones"]++
	}
	for left := s.Size; left > 0; left -= min(left, p.MaxBuffer) {
		if err := o.become(p.Buffer(context, via, flags, min(left, p.MaxBuffer))); err != nil {
			return err
		}
	}
	return nil
}
