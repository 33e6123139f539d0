// Finding a job's software by reading its command and scripts. None of it is run.
#pragma once

#include <functional>

#include "gpu/software/software.hpp"
#include "sys/clock.hpp"
#include "sys/environment.hpp"

namespace stagehand {

// Of a command that starts in the directory. With no command, of the variables alone.
Software survey_command(const Strings& command, Environment variables,
                        const std::string& directory);
// Of a program, library, script, conda environment, venv or image. For an image, the arguments are
// the command.
Software survey_path(const std::string& path, Environment variables, const std::string& directory,
                     Strings arguments = {});

inline constexpr Milliseconds kSurveyLimit = 5s;

// Surveys in a child process, since a file server may never answer.
Result<Software> within_limit(const std::function<Software()>& survey,
                              Milliseconds limit = kSurveyLimit);

}  // namespace stagehand
