// Running Slurm's own commands, whose output changes far less between releases than libslurm does.
#pragma once

#include <map>

#include "slurm/release.hpp"
#include "sys/result.hpp"
#include "sys/strings.hpp"

namespace stagehand {

// Where a command of Slurm's is, or else its bare name.
std::string slurm_program(const std::string& name);

// The lines that it prints about the local cluster, whatever defaults the caller's environment
// sets.
Result<Strings> ask_slurm(Strings arguments, Environment environment = Environment::of_process());

// Whether a job is running, suspended or completing, on any node of the cluster that this
// slurm.conf describes (if it is empty, the caller's). Silence from squeue is no answer.
Result<bool> ask_if_active(uint32_t job, const std::string& slurm_conf);

// That of the commands on this host.
std::optional<Release> ask_release();

// The fields of each line, for options that ask for that many with "|" between them.
Result<std::vector<Strings>> ask_sinfo(const Strings& options, size_t fields);

// A row for each job in the queue, by squeue's --Format names. What is unset is empty. Only the
// last column may hold free text.
using QueueRow = std::map<std::string, std::string>;
Result<std::vector<QueueRow>> ask_queue(const Strings& columns, const Strings& selection = {},
                                        const Environment& environment = Environment::of_process());

// The srun, without its command, for a step of ours with one task on each node. It takes nothing
// from the job's own steps.
Strings side_step(const std::string& job, const Strings& nodes);

// As a person types it: 12, 12_3 or 12+1.
Result<> check_job_id(const std::string& typed);

// Whether Slurm has answered that it knows no such job.
inline bool is_unknown_job(const Error& error) { return holds(error.message, "Invalid job id"); }
// Ours, less the variables that srun would take for options, or for a job to join.
Environment environment_outside_jobs();

}  // namespace stagehand
