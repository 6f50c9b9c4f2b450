"""Operators that look like one of the catalogue's, and why they are not taken for it."""

_REASONS = {
    "its values come from the device's random generator": """drop_out_v3 random_standard_normal_v2
        sim_thread_exponential stateless_drop_out_gen_mask stateless_randperm""",
    "which bin a value on an edge falls in depends on the device's rounding": """histogram_v2
        histogram_fixed_width""",
    "it takes the mean as an input, and two attributes for one correction": "reduce_std_v2_update",
    "it converts to and from Ascend's tiled layouts": "trans_data",
    "its output keeps the windows' two axes apart, where unfold merges them": "im2col",
    "it takes the forward output, where the catalogue's gradient takes the input": """swish_grad
        max_pool3d_grad ge_glu_grad_v2 asinh_grad""",
    "it takes the forward pass's indices": """max_pool_grad_with_argmax max_pool_grad_with_argmax_v3
        max_pool3d_grad_with_argmax""",
    "it takes the forward pass's statistics": """batch_norm_grad instance_norm_grad
        layer_norm_grad""",
    "it writes slices into a cache, and is not PyTorch's scatter": "scatter",
    "its order of inputs is not known": """index index_put_v2 embedding_bag sgd
        instance_norm layer_norm_v4 avg_pool1_d avg_pool3_d_grad conv3d_transpose_v2
        conv3d_backprop_input_v2 conv3d_backprop_filter_v2 apply_adam_w_v2""",
}
UNCERTAIN = {name: reason for reason, names in _REASONS.items() for name in names.split()}
