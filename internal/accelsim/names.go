package accelsim

import (
	"slices"
	"strings"
	"sync"

	"github.com/warpline/warpline/internal/suggest"
)

// honoured is the options that have an effect.
var honoured = strings.Fields(`config trace
	gpgpu_max_cycle gpgpu_max_insn gpgpu_max_cta gpgpu_max_completed_cta gpgpu_flush_l2_cache
	gpgpu_n_clusters gpgpu_n_cores_per_cluster gpgpu_clock_domains gpgpu_compute_capability_major gpgpu_compute_capability_minor
	gpgpu_kernel_launch_latency gpgpu_TB_launch_latency gpgpu_concurrent_kernel_sm gpgpu_max_concurrent_kernel
	gpgpu_num_sched_per_core gpgpu_scheduler gpgpu_shader_core_pipeline gpgpu_shader_cta gpgpu_shader_registers
	gpgpu_operand_collector_num_units_gen gpgpu_reg_file_port_throughput
	gpgpu_num_sp_units gpgpu_num_int_units gpgpu_num_dp_units gpgpu_num_sfu_units gpgpu_num_tensor_core_units
	specialized_unit_1 specialized_unit_2 specialized_unit_3 specialized_unit_4
	trace_opcode_latency_initiation_int trace_opcode_latency_initiation_sp trace_opcode_latency_initiation_dp
	trace_opcode_latency_initiation_sfu trace_opcode_latency_initiation_tensor
	trace_opcode_latency_initiation_spec_op_1 trace_opcode_latency_initiation_spec_op_2
	trace_opcode_latency_initiation_spec_op_3 trace_opcode_latency_initiation_spec_op_4
	gpgpu_shmem_size gpgpu_shmem_num_banks gpgpu_smem_latency gpgpu_shmem_option gpgpu_adaptive_cache_config gpgpu_unified_l1d_size
	gpgpu_cache:dl1 gpgpu_l1_latency gpgpu_l1_banks gpgpu_gmem_skip_L1D gpgpu_flush_l1_cache
	icnt_in_buffer_limit icnt_out_buffer_limit
	gpgpu_cache:dl2 gpgpu_l2_rop_latency gpgpu_n_sub_partition_per_mchannel gpgpu_dram_partition_queues gpgpu_perf_sim_memcpy
	gpgpu_n_mem gpgpu_n_mem_per_ctrlr gpgpu_dram_buswidth gpgpu_dram_burst_length dram_data_command_freq_ratio dram_latency
	gpgpu_dram_scheduler gpgpu_frfcfs_dram_sched_queue_size gpgpu_dram_return_queue_size gpgpu_dram_timing_opt
	dram_elimnate_rw_turnaround dram_bnk_indexing_policy dram_bnkgrp_indexing_policy
	gpgpu_mem_addr_mapping gpgpu_memory_partition_indexing`)

// accepted is Accel-Sim's other options, with those of 2.0 on the last line. A trailing * stands for any ending.
//
//nolint:misspell // the names are Accel-Sim's
const accepted = `accelwattch_* aggregate_power_stats cdp_latency checkpoint_* dram_dual_bus_interface dram_seperate_write_queue_enable
	dram_write_queue_size dvfs_enabled enable_ptx_file_line_stats gpgpu_cache:dl1PrefL1 gpgpu_cache:dl1PrefShared
	gpgpu_cache:dl2_texture_only gpgpu_cache:il1 gpgpu_cdp_enabled gpgpu_cflog_interval gpgpu_clock_gated_lanes
	gpgpu_clock_gated_reg_file gpgpu_coalesce_arch gpgpu_const_cache:l1 gpgpu_deadlock_detect gpgpu_dual_issue_diff_exec_units
	gpgpu_enable_specialized_operand_collector gpgpu_experimental_lib_support gpgpu_heap_size_limit
	gpgpu_ignore_resources_limitation gpgpu_inst_fetch_throughput gpgpu_l1_banks_byte_interleaving
	gpgpu_l1_banks_hashing_function gpgpu_l1_cache_write_ratio gpgpu_local_mem_map gpgpu_max_insn_issue_per_warp
	gpgpu_mem_addr_test gpgpu_mem_address_mask gpgpu_mem_unit_ports gpgpu_memlatency_stat gpgpu_n_cluster_ejection_buffer_size
	gpgpu_n_ldst_response_buffer_size gpgpu_num_cta_barriers gpgpu_num_mem_units gpgpu_num_reg_banks gpgpu_occupancy_sm_number
	gpgpu_operand_collector_num_* gpgpu_perfect_inst_const_cache gpgpu_perfect_mem gpgpu_pipeline_widths gpgpu_ptx_*
	gpgpu_reg_bank_use_warp_id gpgpu_registers_per_block gpgpu_runtime_pending_launch_count_limit
	gpgpu_runtime_stat gpgpu_runtime_sync_depth_limit gpgpu_shmem_limited_broadcast gpgpu_shmem_per_block
	gpgpu_shmem_sizeDefault gpgpu_shmem_size_PrefL1 gpgpu_shmem_size_PrefShared gpgpu_shmem_warp_parts gpgpu_simd_model
	gpgpu_simple_dram_model gpgpu_simt_core_sim_order gpgpu_stack_size_limit gpgpu_sub_core_model gpgpu_tensor_core_avail
	gpgpu_tex_cache:l1 gpgpu_warp_issue_shader gpgpu_warpdistro_shader gpuwattch_xml_file hw_perf_bench_name hw_perf_file_name
	icnt_arbiter_algo icnt_flit_size icnt_grant_cycles icnt_subnets icnt_verbose inter_config_file keep l2_ideal
	liveness_message_freq n_regfile_gating_group network_mode power_* ptx_line_stats_filename ptx_opcode_* resume_*
	save_embedded_ptx specialized_unit_5 specialized_unit_6 specialized_unit_7 specialized_unit_8 steady_power_levels_enabled
	steady_state_definition trace_components trace_enabled trace_opcode_latency_initiation_spec_op_5
	trace_opcode_latency_initiation_spec_op_6 trace_opcode_latency_initiation_spec_op_7 trace_opcode_latency_initiation_spec_op_8
	trace_sampling_core trace_sampling_memory_partition visualizer_*
	gpgpu_chiplet_* gpgpu_lrc_* gpgpu_n_chiplet_partition gpgpu_opndcoll_model gpgpu_simple_dram_clock_multiplier inter_chiplet_*`

// unprefixed is the options that Accel-Sim's own experiment list writes without their "gpgpu_".
var unprefixed = []string{"gmem_skip_L1D", "perf_sim_memcpy", "memory_partition_indexing"}

var knownNames = sync.OnceValue(func() []string { return slices.Concat(honoured, strings.Fields(accepted)) })

// nearest returns the known option that a user most likely meant.
func nearest(name string) string {
	return suggest.Nearest(name, slices.DeleteFunc(slices.Clone(knownNames()), func(known string) bool { return strings.HasSuffix(known, "*") }))
}

// canonical returns an option's name as this package spells it.
func canonical(option string) (name string, known bool) {
	name = strings.TrimLeft(option, "-")
	if slices.Contains(unprefixed, name) {
		name = "gpgpu_" + name
	}
	for _, candidate := range knownNames() {
		if len(candidate) == len(name) && strings.EqualFold(candidate, name) {
			return candidate, true
		}
		if stem, open := strings.CutSuffix(candidate, "*"); open && strings.HasPrefix(name, stem) {
			return name, true
		}
	}
	return name, false
}

// IsOption reports whether a command-line argument is one of Accel-Sim's, known or not: a long name after one dash.
func IsOption(arg string) bool { return len(arg) > 2 && arg[0] == '-' && arg[1] != '-' }
