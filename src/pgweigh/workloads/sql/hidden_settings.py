"""Refuse a script whose own SET would hide a setting that is being compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pgweigh.errors import BadInput
from pgweigh.script import Row, Script, Statement

_ENDS_TRANSACTION = {"COMMIT", "END", "ROLLBACK", "ABORT"}


def refuse_hidden_settings(
    script: Script, rows: Sequence[Row], setups: Sequence[Script], protected: Mapping[str, str]
) -> None:
    """`protected` tells, by name, where each setting that must take effect was given."""
    measured = {index for row in rows for span in row.spans for index in span}
    in_force: dict[str, Statement] = {}
    for statement in (statement for setup in setups for statement in setup.statements):
        if statement.command == "ALTER":  # a plain SET ends with the set-up's session
            _apply(statement, in_force, protected)
    for index, statement in enumerate(script.statements):
        _apply(statement, in_force, protected)
        if index in measured and in_force:
            name, culprit = next(iter(in_force.items()))
            raise BadInput(
                f'the script sets "{name}", which hides the value from {protected[name]}',
                detail=f"This is still in force at the step at {statement.where}:\n"
                + " ".join(culprit.text.split())[:200],
                hint="Remove that statement, or RESET the setting before the step.",
                where=culprit.where,
            )


def _apply(
    statement: Statement, in_force: dict[str, Statement], protected: Mapping[str, str]
) -> None:
    reset = statement.settings_reset
    for name, origin in list(in_force.items()):
        outlives_session = origin.command == "ALTER"
        if outlives_session:
            ends = statement.command == "ALTER" and (name in reset or "*" in reset)
        else:
            ends = (
                name in reset
                or "*" in reset
                or statement.command == "connect"
                or (
                    statement.command in _ENDS_TRANSACTION
                    and origin.changes[0].scope == "transaction"
                )
            )
        if ends:
            del in_force[name]
    for name in statement.settings_changed:
        if name in protected:
            in_force[name] = statement
