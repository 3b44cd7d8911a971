"""When each build takes its turn, and the choice among the ways."""

from pgweigh.schedules.alternate import alternate
from pgweigh.schedules.choose import Slot, choose_slots, paced
from pgweigh.schedules.duet import duet
from pgweigh.schedules.order import rotated
from pgweigh.schedules.slices import Gate, in_slices

__all__ = ["Gate", "Slot", "alternate", "choose_slots", "duet", "in_slices", "paced", "rotated"]
