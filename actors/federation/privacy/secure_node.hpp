#pragma once

#include "actors/federation/privacy/secure_sum.hpp"

// A node's steps of a secure round. Each changes the secrets, which the node stores in one step
// with its answer. They throw `invalid_request` for a step that is out of order or would reveal
// more than a sum.

namespace roost::fl {

/// Any step but `work`.
std::vector<wire::fl_peer> answer_step(const std::string& node, const wire::fl_work& work,
                                       wire::fl_secrets& secrets);
/// Begins the step `work`, before the node trains.
void receive_shares(const std::string& node, const wire::fl_work& work, wire::fl_secrets& secrets);
/// Masks what `encode_for_sum` gave.
void mask(const std::string& node, const wire::fl_secrets& secrets, tensors& encoded);

} // namespace roost::fl
