package ledger

import "github.com/gpumemtop/gpumemtop/internal/ledger/wire"

func (s schema) uses(n wire.Number, v *uses) {
	wire.List(s.Codec, n, (*[]deviceUse)(v), maxDevices+1, func(use *deviceUse) {
		s.deviceID(1, &use.device)
		s.figure(2, &use.figure)
	})
}

func (s schema) driverView(v *driverView) {
	s.uses(1, &v.uses)
	s.time(2, &v.namedAt)
	wire.Bool(s.Codec, 3, &v.current)
	s.timeline(4, &v.timeline)
	s.timeline(5, &v.untraced)
	s.uses(6, &v.beforeFall)
	s.time(7, &v.fellAt)
	s.figure(8, &v.work.percent)
	s.moment(9, &v.work.worked)
	s.moment(10, &v.work.watched)
}

func (s schema) steps(p *process) {
	c, v := s.Codec, &p.steps
	s.time(1, &v.last.at)
	s.figure(2, &v.last.bytes)
	wire.Uint(c, 3, &v.last.progress)
	wire.Uint(c, 4, &v.highest)
	wire.List(c, 5, &v.found, maxDriverSteps, func(step *driverStep) {
		s.time(1, &step.from)
		s.time(2, &step.at)
		s.deviceID(3, &step.device)
		wire.Uint(c, 4, &step.before)
		wire.Uint(c, 5, &step.base)
		wire.Uint(c, 6, &step.after)
		wire.Uint(c, 7, &step.made)
		s.siteID(8, p, &step.site)
		wire.Uint(c, 9, &step.bytes)
		wire.Bool(c, 10, &step.startUp)
		wire.Bool(c, 11, &step.final)
	})
}
