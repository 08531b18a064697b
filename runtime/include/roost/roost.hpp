#pragma once

// Tasks, actors and gangs. Studies, pools, federated learning and CAF have headers of their own.

#include <roost/actor.hpp>
#include <roost/actor_pool.hpp>
#include <roost/client.hpp>
#include <roost/codec.hpp>
#include <roost/command.hpp>
#include <roost/error.hpp>
#include <roost/future.hpp>
#include <roost/gang.hpp>
#include <roost/options.hpp>
#include <roost/promise.hpp>
#include <roost/result.hpp>
#include <roost/status.hpp>
#include <roost/supervision.hpp>
#include <roost/task.hpp>
#include <roost/tensor.hpp>
#include <roost/this_actor.hpp>
#include <roost/units.hpp>
#include <roost/wait.hpp>
