"""When each build takes its turn, and the choice among the ways."""

from pgweigh.schedules.alternate import alternate
from pgweigh.schedules.choose import Slot, choose_slots
from pgweigh.schedules.duet import duet
from pgweigh.schedules.order import rotated

__all__ = ["Slot", "alternate", "choose_slots", "duet", "rotated"]
