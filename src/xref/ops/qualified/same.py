"""The functions that are the operator which their name spells, with its defaults, by namespace.

The tests call each one.
"""

SAME = {
    "torch Tensor aten": """
        abs absolute acos acosh add addbmm addcdiv addcmul addmm addmv addr all amax amin aminmax
        angle any arccos arccosh arcsin arcsinh arctan arctan2 arctanh argmax argmin argwhere
        as_strided asin asinh atan atan2 atanh baddbmm bincount bitwise_and bitwise_left_shift
        bitwise_not bitwise_or bitwise_right_shift bitwise_xor bmm broadcast_to ceil cholesky chunk
        clone conj conj_physical copysign cos cosh count_nonzero cummax cummin cumprod cumsum
        deg2rad det diag diag_embed diagflat diff digamma div divide dot eq erf erfc erfinv exp exp2
        expm1 fix flatten flip floor floor_divide fmax fmin fmod frac frexp gather gcd ge ger
        greater greater_equal gt hardshrink heaviside histc hypot i0 igamma igammac index_add
        index_copy index_fill index_put index_reduce index_select inverse isclose isfinite isinf
        isnan isneginf isposinf kron kthvalue lcm ldexp le lerp less less_equal lgamma log log10
        log1p log2 log_softmax logaddexp logaddexp2 logcumsumexp logdet logical_and logical_not
        logical_or logical_xor logit logsumexp lt masked_fill masked_scatter masked_select matmul
        matrix_power maximum mean minimum mm mode moveaxis movedim mul multiply mv mvlgamma
        nan_to_num nanmean nanquantile narrow ne neg negative nextafter not_equal outer permute
        polygamma positive pow prelu prod qr quantile rad2deg ravel reciprocal relu
        remainder repeat_interleave reshape roll rot90 round rsqrt scatter scatter_add
        scatter_reduce sgn sigmoid sign signbit sin sinc sinh slogdet softmax split split_with_sizes
        sqrt square squeeze sub subtract sum swapaxes swapdims take tan tanh tile topk trace tril
        triu true_divide trunc unbind unsqueeze vdot xlogy
    """,
    "torch aten": """
        _foreach_abs _foreach_acos _foreach_add _foreach_addcdiv _foreach_addcmul _foreach_asin
        _foreach_atan _foreach_ceil _foreach_cos _foreach_cosh _foreach_div _foreach_erf
        _foreach_erfc _foreach_exp _foreach_expm1 _foreach_floor _foreach_frac _foreach_lerp
        _foreach_lgamma _foreach_log _foreach_log10 _foreach_log1p _foreach_log2 _foreach_maximum
        _foreach_minimum _foreach_mul _foreach_neg _foreach_pow _foreach_reciprocal _foreach_round
        _foreach_rsqrt _foreach_sigmoid _foreach_sign _foreach_sin _foreach_sinh _foreach_sqrt
        _foreach_sub _foreach_tan _foreach_tanh _foreach_trunc adaptive_avg_pool1d avg_pool1d
        broadcast_tensors bucketize cat cdist celu channel_shuffle complex concat concatenate
        conv_transpose1d conv_transpose2d conv_transpose3d cosine_similarity embedding eye full_like
        group_norm imag isin layer_norm linspace max_pool1d max_pool1d_with_indices max_pool2d
        max_pool3d ones_like pairwise_distance pixel_shuffle pixel_unshuffle polar real rms_norm
        searchsorted selu stack threshold where zeros_like
    """,
    "torch": "asarray tensordot",
    "Tensor aten": "expand to view",
    "aten": """
        _foreach_add.List _foreach_div.List _foreach_lerp.List _foreach_maximum.List
        _foreach_minimum.List _foreach_mul.List _foreach_pow.List _foreach_sub.List
        adaptive_avg_pool2d adaptive_avg_pool3d add.Tensor all.dim all.dims any.dim any.dims
        argsort.stable avg_pool2d avg_pool3d binary_cross_entropy binary_cross_entropy_with_logits
        bitwise_and.Tensor bitwise_left_shift.Tensor bitwise_or.Tensor bitwise_right_shift.Tensor
        bitwise_xor.Tensor bucketize.Tensor clamp.Tensor clip.Tensor col2im conv_transpose2d.input
        conv_transpose3d.input copysign.Tensor count_nonzero.dim_IntList cross_entropy_loss
        div.Tensor divide.Tensor elu eq.Tensor flatten.using_ints fmod.Tensor frexp.Tensor ge.Tensor
        gelu glu greater.Tensor greater_equal.Tensor gt.Tensor hardsigmoid hardswish hardtanh
        hinge_embedding_loss huber_loss im2col index index.Tensor index_fill.int_Scalar
        isin.Tensor_Tensor l1_loss ldexp.Tensor le.Tensor leaky_relu lerp.Tensor less.Tensor
        less_equal.Tensor linalg_cholesky linalg_cross linalg_det linalg_eig linalg_eigh
        linalg_eigvals linalg_eigvalsh linalg_inv linalg_matrix_norm linalg_matrix_norm.str_ord
        linalg_matrix_power linalg_matrix_rank linalg_matrix_rank.atol_rtol_float
        linalg_matrix_rank.atol_rtol_tensor linalg_pinv linalg_pinv.atol_rtol_float
        linalg_pinv.atol_rtol_tensor linalg_qr linalg_slogdet linalg_solve linalg_solve_triangular
        linalg_svd linalg_svdvals linalg_vecdot linalg_vector_norm linear log_sigmoid
        log_softmax.int lt.Tensor margin_ranking_loss masked_fill.Scalar max_pool2d_with_indices
        max_pool3d_with_indices mean.dim meshgrid.indexing mish moveaxis.int moveaxis.intlist
        movedim.int movedim.intlist mse_loss mul.Tensor multiply.Tensor nanquantile.scalar ne.Tensor
        nll_loss not_equal.Tensor one_hot pad pow.Tensor_Tensor prod.dim_int quantile.scalar relu6
        remainder.Tensor repeat_interleave.self_int round.decimals scaled_dot_product_attention
        scatter.src scatter_reduce.two searchsorted.Tensor silu smooth_l1_loss soft_margin_loss
        softmax.int softplus softshrink split.Tensor split.sizes squeeze.dim squeeze.dims
        std_mean.correction std_mean.dim sub.Tensor subtract.Tensor sum.dim_IntList to.dtype
        to.dtype_layout true_divide.Tensor unbind.int var_mean.correction var_mean.dim where.self
        xlogy.Tensor
    """,
    "F": """
        adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d
        adaptive_max_pool1d_with_indices adaptive_max_pool2d adaptive_max_pool2d_with_indices
        adaptive_max_pool3d adaptive_max_pool3d_with_indices affine_grid avg_pool1d avg_pool2d
        avg_pool3d binary_cross_entropy binary_cross_entropy_with_logits celu channel_shuffle
        conv_transpose1d conv_transpose2d conv_transpose3d cosine_similarity cross_entropy elu gelu
        glu grid_sample group_norm hardshrink hardsigmoid hardswish hardtanh huber_loss interpolate
        kl_div layer_norm leaky_relu linear local_response_norm logsigmoid margin_ranking_loss
        max_pool1d max_pool1d_with_indices max_pool2d max_pool2d_with_indices max_pool3d
        max_pool3d_with_indices mish mse_loss nll_loss normalize one_hot pad pairwise_distance
        pixel_shuffle pixel_unshuffle poisson_nll_loss prelu relu relu6 rms_norm
        scaled_dot_product_attention selu sigmoid silu smooth_l1_loss soft_margin_loss softplus
        softshrink softsign tanh tanhshrink threshold
    """,
    "nn": """
        AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d AdaptiveMaxPool1d AdaptiveMaxPool2d
        AdaptiveMaxPool3d AvgPool1d AvgPool2d AvgPool3d CELU ChannelShuffle CosineSimilarity
        CrossEntropyLoss ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh HuberLoss Identity
        LeakyReLU LocalResponseNorm LogSigmoid MSELoss MarginRankingLoss MaxPool1d MaxPool2d
        MaxPool3d Mish NLLLoss PairwiseDistance PixelShuffle PixelUnshuffle PoissonNLLLoss ReLU
        ReLU6 SELU SiLU Sigmoid SmoothL1Loss SoftMarginLoss Softplus Softshrink Softsign Tanh
        Tanhshrink Threshold
    """,
    "torch.special": """
        bessel_j0 bessel_j1 bessel_y0 bessel_y1 digamma entr erf erfc erfcx erfinv exp2 expit expm1
        gammainc gammaincc gammaln i0 i0e i1 i1e log1p log_ndtr log_softmax logit logsumexp
        modified_bessel_i0 modified_bessel_i1 modified_bessel_k0 modified_bessel_k1 multigammaln
        ndtr ndtri polygamma psi round scaled_modified_bessel_k0 scaled_modified_bessel_k1 sinc
        softmax spherical_bessel_j0 xlog1py xlogy zeta
    """,
    "torch.linalg": """
        cholesky cross det diagonal eig eigh eigvals eigvalsh inv matmul matrix_norm matrix_power
        matrix_rank pinv qr slogdet solve solve_triangular svd svdvals vecdot vector_norm
    """,
    "torch.fft": """
        fft fft2 fftfreq fftn fftshift hfft ifft ifft2 ifftn ifftshift ihfft irfft irfft2 irfftn
        rfft rfft2 rfftfreq rfftn
    """,
    "np jnp": """
        abs absolute acos acosh add all amax amin angle any arccos arccosh arcsin arcsinh arctan
        arctan2 arctanh argmax argmin argwhere around asarray asin asinh astype atan atan2 atanh
        bitwise_and bitwise_invert bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift
        bitwise_xor broadcast_arrays broadcast_to cbrt ceil concat concatenate conj conjugate copy
        copysign cos cosh count_nonzero cross cumulative_sum deg2rad degrees diag diagflat diff
        divide dot einsum equal exp exp2 expand_dims expm1 flip floor floor_divide fmax fmin fmod
        frexp full_like gcd greater greater_equal hypot i0 imag invert isclose isfinite isin isinf
        isnan isneginf isposinf kron lcm ldexp left_shift less less_equal log log10 log1p log2
        logaddexp logaddexp2 logical_and logical_not logical_or logical_xor matmul matrix_transpose
        matvec max maximum mean meshgrid min minimum moveaxis multiply nan_to_num nanargmax
        nanargmin nanmean nanquantile nanstd nanvar negative nextafter nonzero not_equal ones_like
        outer permute_dims positive pow power prod quantile rad2deg radians ravel real remainder
        repeat reshape right_shift roll rot90 round searchsorted sign signbit sin sinc sinh sort
        sqrt square squeeze stack std subtract sum swapaxes take take_along_axis tan tanh tensordot
        tile transpose tril triu true_divide trunc unique_all unique_counts unique_inverse
        unique_values unstack var vdot vecdot where zeros_like
    """,
    "np": "cumprod cumsum cumulative_prod fix",
    "jnp": "argsort reciprocal",
    "np.linalg jnp.linalg": """
        cholesky cross det diagonal eig eigh eigvals eigvalsh inv matmul matrix_norm matrix_power
        matrix_transpose outer qr slogdet solve svd svdvals tensordot trace vecdot vector_norm
    """,
    "np.linalg": "matrix_rank",
    "np.fft jnp.fft": """
        fft fft2 fftn fftshift hfft ifft ifft2 ifftn ifftshift ihfft irfft irfft2 irfftn rfft rfft2
        rfftn
    """,
    "scipy.special jax.scipy.special": """
        beta betainc betaln dawsn digamma entr erf erfc erfcx erfinv exp1 expi expit gamma gammainc
        gammaincc gammaln i0 i0e i1 i1e log_ndtr logit logsumexp ndtr ndtri spence xlog1py xlogy
        zeta
    """,
    "scipy.special": "cbrt erfcinv exp10 exp2 expm1 j0 j1 k0 k0e k1 k1e log1p psi sinc y0 y1",
    "jax.scipy.special": "multigammaln polygamma",
    "jax.nn": """
        celu elu glu hard_sigmoid hard_silu hard_swish hard_tanh identity leaky_relu log_sigmoid
        log_softmax logsumexp mish relu selu sigmoid silu soft_sign softmax swish tanh
    """,
    "lax": """
        abs acos acosh add asin asinh atan atan2 atanh batch_matmul bessel_i0e bessel_i1e betainc
        bitwise_and bitwise_not bitwise_or bitwise_xor cbrt ceil clamp complex cos cosh digamma dot
        eq erf erf_inv erfc exp exp2 expm1 floor full_like ge gt igamma igammac imag is_finite le
        lgamma log log1p logistic lt mul ne neg nextafter pow real reciprocal reduce_max reduce_min
        reshape rsqrt select sign sin sinh sort split sqrt square stack sub
        tan tanh tile top_k transpose unstack zeta
    """,
    "tf tf.math": """
        abs acos acosh add add_n asin asinh atan atan2 atanh cos cosh divide equal exp floor greater
        greater_equal less less_equal logical_and logical_not logical_or maximum minimum multiply
        negative not_equal pow reduce_all reduce_any reduce_logsumexp reduce_max reduce_min round
        sigmoid sign sin sinh sqrt square subtract tan tanh
    """,
    "tf": """
        argsort batch_to_space broadcast_to cast clip_by_value complex concat eig eigvals einsum
        expand_dims eye gather_nd identity linspace matmul meshgrid ones ones_like realdiv repeat
        reshape reverse reverse_sequence roll scatter_nd searchsorted slice sort space_to_batch
        space_to_batch_nd stack strided_slice tensor_scatter_nd_add tensor_scatter_nd_max
        tensor_scatter_nd_min tensor_scatter_nd_sub tensor_scatter_nd_update tensordot tile
        transpose truncatediv truncatemod unstack where zeros zeros_like
    """,
    "tf.math": """
        accumulate_n angle bessel_i0 bessel_i0e bessel_i1 bessel_i1e betainc ceil conj count_nonzero
        digamma divide_no_nan erf erfc erfcinv erfinv expm1 floordiv floormod igamma igammac imag
        is_finite is_inf is_nan lgamma log log1p log_sigmoid log_softmax logical_xor multiply_no_nan
        ndtri nextafter polygamma real reciprocal reduce_std reduce_variance rint rsqrt segment_max
        segment_min segment_prod segment_sum softmax softsign squared_difference top_k
        unsorted_segment_max unsorted_segment_min unsorted_segment_prod unsorted_segment_sum xdivy
        xlog1py xlogy zeta
    """,
    "tf.nn": """
        bias_add depth_to_space elu l2_loss log_softmax relu relu6 selu sigmoid silu softmax
        softsign space_to_batch space_to_depth swish tanh top_k
    """,
    "tf.linalg": """
        band_part cholesky cross det eig eigvals einsum eye inv logdet matmul matrix_rank
        matrix_transpose matvec qr set_diag solve tensor_diag tensor_diag_part tensordot
    """,
    "tf.signal": "fft fftshift ifft ifftshift irfft rfft",
    "tf.bitwise": "bitwise_and bitwise_or bitwise_xor invert left_shift right_shift",
    "tf.math.special": """
        bessel_i0 bessel_i0e bessel_i1 bessel_i1e bessel_j0 bessel_j1 bessel_k0 bessel_k0e bessel_k1
        bessel_k1e bessel_y0 bessel_y1 dawsn expint spence
    """,
    "tf.raw_ops": """
        Abs Acos Acosh Add AddN AddV2 All Angle Any Asin Asinh Atan Atan2 Atanh BatchMatMul
        BatchToSpaceND BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e
        BesselK1 BesselK1e BesselY0 BesselY1 Betainc BiasAdd BiasAddGrad BitwiseAnd BitwiseOr
        BitwiseXor BroadcastTo Ceil Cholesky ClipByValue Complex ComplexAbs ConcatV2 Conj Copy Cos
        Cosh Cross CumulativeLogsumexp Dawsn DepthToSpace DiagPart Digamma DivNoNan Einsum Elu Equal
        Erf Erfc Erfinv Exp ExpandDims Expint Expm1 FFT Floor FloorDiv FloorMod GatherNd GatherV2
        Greater GreaterEqual IFFT Identity Igamma Igammac Imag InvGrad Invert IsFinite IsInf IsNan
        L2Loss LeftShift Less LessEqual Lgamma LinSpace Log Log1p LogSoftmax LogicalAnd LogicalNot
        LogicalOr MatMul MatrixBandPart MatrixDeterminant MatrixDiag MatrixDiagPart MatrixInverse
        MatrixSetDiag MatrixSolve Max Maximum Min Minimum MirrorPad Mul MulNoNan Ndtri Neg NextAfter
        NotEqual OnesLike Pack PopulationCount Pow Qr Real RealDiv Reciprocal ReciprocalGrad Relu
        Relu6 Reshape ReverseV2 RightShift Rint Roll Round Rsqrt RsqrtGrad ScatterNd SegmentMax
        SegmentMin SegmentProd SegmentSum SelectV2 Selu Sigmoid SigmoidGrad Sign Sin Sinh
        Slice Softmax Softsign SpaceToBatchND SpaceToDepth SparseSegmentMean SparseSegmentSum Spence
        Sqrt SqrtGrad Square SquaredDifference StridedSlice Sub Tan Tanh TanhGrad TensorScatterAdd
        TensorScatterSub TensorScatterUpdate Tile TopKV2 Transpose TruncateDiv TruncateMod
        UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum Xdivy Xlog1py
        Xlogy ZerosLike Zeta
    """,
}
