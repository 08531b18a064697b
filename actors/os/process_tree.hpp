#pragma once

#include <span>
#include <vector>

#include <sys/types.h>

namespace roost::os {

/// The children of all of a process's threads, those that are dead but not reaped included.
std::vector<pid_t> children_of(pid_t parent);
/// Children, their children and so on; a parent comes before its children.
std::vector<pid_t> descendants_of(pid_t root);
/// Whether this process has any child, alive or not reaped. Costs one system call.
bool has_children();

/// Sends SIGKILL to `root` and to every descendant that can be found, without waiting. One that is
/// orphaned meanwhile goes to the nearest subreaper, whose `sweep_children` finishes the job.
void kill_tree(pid_t root);

/// One pass of a subreaper's cleaning, which never waits: kills each child that is not `spared`,
/// with its descendants, and reaps the dead. Repeat it until it returns true: none is left.
bool sweep_children(std::span<const pid_t> spared);

/// Kills and reaps all descendants of this subreaper. Gives up after five seconds, since a process
/// can be stuck in the kernel; `has_children` tells whether it did.
void kill_descendants();

} // namespace roost::os
