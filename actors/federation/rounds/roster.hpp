#pragma once

#include "actors/federation/records/phase_plan.hpp"

// Who is asked in a phase. A node counts from its first connection. One that has missed a phase is
// away: it is still asked, but nobody waits for it until it has connected again.

namespace roost::fl {

void note_attendance(wire::fl_open_round& record, const std::vector<node_result>& asked);
void note_connections(wire::fl_open_round& record, const node_set& connected);
bool is_member(const wire::fl_open_round& record, const std::string& node);

/// Takes each node that is present by a chance of its own, which nobody can foresee. Only such a
/// sample earns a smaller epsilon.
void draw_secret_sample(wire::fl_open_round& record, const std::vector<std::string>& invited,
                        double fraction);

/// Fills in the plan's roster and absent nodes: a share of the candidates that are present, and at
/// least the plan's quorum.
void choose_roster(phase_plan& plan, const wire::fl_open_round& record,
                   const std::vector<std::string>& candidates, double fraction, std::uint64_t seed);

} // namespace roost::fl
